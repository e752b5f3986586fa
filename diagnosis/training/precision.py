"""Mixed precision, on the devices where it is a gain."""

import torch


def autocast(device: torch.device, wanted: bool) -> torch.autocast:
    """Compute in bfloat16 only where the hardware does: emulating it is several times slower."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and is_native)
