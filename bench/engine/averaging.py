"""Weight averaging: the mean over a stage's last steps, or an exponential moving average."""

import torch
from torch import Tensor

from bench.methods.detector import Stage


def update_average(average: dict[str, Tensor], stage: Stage, step: int, total: int) -> None:
    """Adds the module's floating-point weights and buffers to `average`. Steps count from 1."""
    if (decay := stage.schedule.ema_decay) is not None:
        # The decay warms up, so that a short stage's average soon forgets the first weights.
        share = max(1 - decay, 9 / (9 + step))
    elif (count := step - (total - round(stage.averaging * total))) >= 1:
        share = 1 / count
    else:
        return
    weights = {
        name: value
        for name, value in stage.module.state_dict().items()
        if torch.is_tensor(value) and value.is_floating_point()
    }
    for name, value in weights.items():
        average[name] = average[name].to(value.device) if name in average else value.clone()
    torch._foreach_lerp_([average[name] for name in weights], list(weights.values()), share)
