"""The paper's metrics, its plausibility classifier and its figures."""
