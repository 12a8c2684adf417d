"""The paper's ablations and baselines that need a network of their own (section 4.4)."""

from dc_tf.composite.network import DecomposerComposer

NETWORKS = {"full": DecomposerComposer}
