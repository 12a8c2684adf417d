"""The three stages of training (section 3.5) and a fourth of ours, with the weights of equation 2."""

from dc_tf.config import Config, Stage


def stages(c: Config) -> list[Stage]:
    """The parts, their placement with the rest fixed, then everything with the cycle."""
    coding = {"pi": c.w_pi, "part": c.w_part, "overlap": c.w_overlap}
    placing = {"trans": c.w_trans, "placed": c.w_placed}
    # The paper's first stage has w_trans ≈ 0, which freezes its code before that has a reason to hold places.
    early = {name: weight * c.early_placement for name, weight in placing.items()}
    cycle = coding | placing | {"cycle": c.w_cycle}
    joints = coding | placing | {"joints": c.w_joints}
    everything = ("decomposer", "composer")
    first = everything if c.early_placement else ("decomposer", "composer.part_decoder")
    return [
        Stage("parts", c.part_steps, _weighed(coding | early), first, 1, c.optimiser),
        Stage("placement", c.placement_steps, _weighed(placing), ("composer.localiser",), c.cycle_rate),
        Stage("cycle", c.cycle_steps, _weighed(cycle), everything, c.cycle_rate, c.optimiser),
        Stage("joints", c.joint_steps, _weighed(joints), everything, c.joint_rate, c.optimiser),
    ]


def _weighed(weights: dict[str, float]) -> dict[str, float]:
    return {name: weight for name, weight in weights.items() if weight}
