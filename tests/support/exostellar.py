"""CRDs for Exostellar's two kinds, written from the tables in its manual. They are not Exostellar's own."""

from tests.support.crds import wait_established

TEXT, WHOLE, BOOLEAN = ({"type": name} for name in ("string", "integer", "boolean"))
TAGS = {"type": "object", "additionalProperties": TEXT}
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def record(*required, **properties):
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def list_of(items):
    return {"type": "array", "items": items}


_FAMILIES = list_of({**TEXT, "pattern": "^[a-z0-9.-]+:[0-9]+$"})
_TAINTS = list_of(record("key", "effect", key=TEXT, value=TEXT, effect=TEXT))
_OPTIMIZER = record("enabled", enabled=BOOLEAN)
NODE_CLASS = record(
    *("subnetSelectorTerms", "securityGroupSelectorTerms", "xcompute"),
    subnetSelectorTerms=list_of(record(id=TEXT, tags=TAGS)),
    securityGroupSelectorTerms=list_of(record(id=TEXT, name=TEXT, tags=TAGS)),
    xcompute=record(
        *("version", "nodeImageName"),
        version={**TEXT, "pattern": "^xspot-"},
        nodeImageName=TEXT,
        nodeVolumeSizeGb={**WHOLE, "default": 10},
        logPath=TEXT,
        enableBalloon={**BOOLEAN, "default": True},
        enableHyperthreading={**BOOLEAN, "default": True},
        maxControllers={**WHOLE, "default": 10},
        prefixCount={**WHOLE, "default": 3},
        tags=TAGS,
        controller=record(
            instanceProfile=TEXT,
            instanceType={**TEXT, "default": "c5.large"},
            volumeSizeGb={**WHOLE, "default": 100},
            tags=TAGS,
        ),
        worker=record(instanceProfile=TEXT, instanceTypes=_FAMILIES, spotTypes=_FAMILIES, tags=TAGS),
    ),
    userdata=TEXT,
    kubelet=record(maxPods=WHOLE),
)
NODE_POOL = record(
    "template",
    template=record(
        "spec",
        spec=record(
            *("nodeClassRef", "requirements", "exostellar"),
            nodeClassRef=record("kind", "name", kind=TEXT, name=TEXT),
            requirements=list_of(record("key", "operator", key=TEXT, operator=TEXT, values=list_of(TEXT))),
            taints=_TAINTS,
            startupTaints=_TAINTS,
            resources=ANYTHING,
            exostellar=record(
                *("workloadOptimizer", "infrastructureOptimizer"),
                workloadOptimizer=_OPTIMIZER,
                infrastructureOptimizer=_OPTIMIZER,
            ),
        ),
    ),
    disruption=record(consolidateAfter=TEXT, consolidationPolicy=TEXT),
)


def install(cluster, plurals, scope):
    """Return the two collections' paths. The real plurals and scope are not public."""
    kinds = (
        ("karpenter.k8s.exo/v1alpha1", "ExoNodeClass", NODE_CLASS),
        ("exokarpenter.sh/v1beta1", "ExoNodePool", NODE_POOL),
    )
    for (api_version, kind, spec), plural in zip(kinds, plurals, strict=True):
        group, version = api_version.split("/")
        served = {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": record(spec=spec)}}
        definition = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [served]}
        cluster.create("CustomResourceDefinition", f"{plural}.{group}", spec=definition)
    wait_established(cluster)
    return [f"/apis/{api_version}/{plural}" for (api_version, _, _), plural in zip(kinds, plurals, strict=True)]
