import pulumi
import pulumi_ready as ready

config = pulumi.Config()
path = config.require("kubeconfigPath")

node = ready.Host(
    "node",
    connection={
        "host": config.require("host"),
        "port": config.require_int("port"),
        "private_key": config.require_secret("privateKey"),
    },
    ready_conditions=[{"command": ["test", "-s", path]}],
    read={"kubeconfig": path},
)
cluster = ready.kubernetes.WaitForCluster(
    "cluster", kubeconfig=node.files["kubeconfig"], can=[{"verb": "create", "resource": "namespaces"}]
)
database = ready.Until(
    "database",
    function="cloud:index/getThing:getThing",
    args={"name": "database"},
    ready_conditions=[{"status": "available"}],
    reveal=["address"],
)
agent = ready.Command(
    "agent",
    command=["cat", "agent.json"],
    ready_conditions=[{"json_path": ".status.json.Status", "equals": "connected"}],
)

pulumi.export("cluster", cluster.status)
pulumi.export("database", database.revealed)
pulumi.export("agent", agent.status)
