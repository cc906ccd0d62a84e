"""What the published recipes of VoteNet and TR3D share."""


def augmentation(mirror_y: bool, yaw_degrees: float, scale: float) -> dict[str, object]:
    """A recipe's `augment.` settings: mirrors, then a turn and a scale about the origin."""
    own = {"mirror_y": mirror_y, "yaw_degrees": yaw_degrees, "scale": scale}
    plain = {"mirror": True, "quarter_turns": False, "shift": 0, "brightness": 0}
    return {f"augment.{name}": value for name, value in (plain | own).items()}
