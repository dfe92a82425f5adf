"""The kinds of Karpenter and Exostellar."""

from __future__ import annotations

from ..._kube.kinds import KindInfo, Order

NODE_POOL_KIND = KindInfo(
    "NodePool",
    "karpenter.sh/v1",
    "nodepools",
    immutable=["spec.template.spec.nodeClassRef.group", "spec.template.spec.nodeClassRef.kind"],
    readiness="ready",
)
# Overlays come before the pools, whose first node must already be chosen by their prices.
NODE_OVERLAY_KIND = KindInfo(
    "NodeOverlay", "karpenter.sh/v1alpha1", "nodeoverlays", order=Order.DEFINITION, readiness="ready"
)
NODE_CLAIM_KIND = KindInfo("NodeClaim", "karpenter.sh/v1", "nodeclaims")
KARPENTER_KINDS = (NODE_POOL_KIND, NODE_OVERLAY_KIND)

# The kind of node class that each of Karpenter's providers brings.
NODE_CLASSES = {
    "karpenter.k8s.aws": "EC2NodeClass",
    "eks.amazonaws.com": "NodeClass",
    "karpenter.azure.com": "AKSNodeClass",
    "karpenter.k8s.gcp": "GCENodeClass",
    "karpenter.kwok.sh": "KWOKNodeClass",
}
# The versions that Exostellar documents.
EXOSTELLAR_KINDS = {"ExoNodeClass": "karpenter.k8s.exo/v1alpha1", "ExoNodePool": "exokarpenter.sh/v1beta1"}
