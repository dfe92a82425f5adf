"""AWS Inferentia and Trainium, advertised both as devices and as the cores in them."""

from __future__ import annotations

from ..cloud import ACCELERATOR_NAME_KEYS
from ..vendor import Reading, Vendor, View

_DEVICES, _OLD_DEVICES, _CORES = "aws.amazon.com/neuron", "aws.amazon.com/neurondevice", "aws.amazon.com/neuroncore"


def _read(view: View) -> Reading:
    reading = Reading(model=view.cloud.model, physical=view.units.get(_DEVICES) or view.units.get(_OLD_DEVICES))
    if _DEVICES not in view.units:
        reading.suffixes.append("devices" if _OLD_DEVICES in view.units else "cores")
    return reading


NEURON = Vendor(
    name="aws",
    title="AWS Neuron",
    generic_model="neuron",
    resource_pattern="aws[.]amazon[.]com/neuron(core|device)?",
    read=_read,
    model_keys=ACCELERATOR_NAME_KEYS,
    overlapping=(_DEVICES, _OLD_DEVICES, _CORES),
    dra_driver="neuron.aws.com",
    plugin_resource="aws.amazon.com/neuron",
)
