from pathlib import Path

import pytest
import torch

from diagnosis.training.precision import autocast


@pytest.mark.parametrize("wanted", [False, True])
def test_bfloat16_is_used_only_if_wanted_and_the_processor_has_it(wanted):
    is_native = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    with autocast(torch.device("cpu"), wanted):
        product = torch.ones(2, 2) @ torch.ones(2, 2)
    assert product.dtype == (torch.bfloat16 if wanted and is_native else torch.float32)
