"""Intel Gaudi, which has no label for its generation."""

from __future__ import annotations

from ..vendor import Reading, Vendor, View, pci_markers


def _read(view: View) -> Reading:
    return Reading(model=view.cloud.model, physical=view.units.get("habana.ai/gaudi"))


GAUDI = Vendor(
    name="habana",
    title="Gaudi",
    generic_model="gaudi",
    resource_pattern="habana[.]ai/gaudi",
    read=_read,
    markers=pci_markers("1da3"),
    dra_driver="gaudi.intel.com",
    plugin_resource="habana.ai/gaudi",
)
