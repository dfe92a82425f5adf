"""The known vendors. In a node that holds several, the earliest one describes the node."""

from __future__ import annotations

from .vendor import Vendor
from .vendors.amd import AMD
from .vendors.gaudi import GAUDI
from .vendors.intel import INTEL
from .vendors.neuron import NEURON
from .vendors.nvidia import NVIDIA
from .vendors.others import OTHERS
from .vendors.tpu import TPU

VENDORS: tuple[Vendor, ...] = (
    NVIDIA,
    GAUDI,
    NEURON,
    TPU,
    *OTHERS,
    # Last, because these two also build GPUs into their processors.
    AMD,
    INTEL,
)
