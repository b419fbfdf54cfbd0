import * as pulumi from "@pulumi/pulumi";
import * as ready from "pulumi-ready";

const image = new pulumi.Config().get("image") ?? "images:debian/12/cloud";

const profile = new ready.incus.Profile("dns", {
    description: "The lab's DNS servers",
    config: { "boot.autostart": "true" },
});

const servers = ["dns1", "dns2"].map(name => new ready.incus.Instance(name, {
    image,
    profiles: ["default", profile.name],
    steps: [
        { name: "boot", waitFor: [{ type: "CloudInit" }, { type: "IPv4" }] },
        { name: "install", run: { script: "command -v dnsmasq || (apt-get update && apt-get install -y dnsmasq)", retries: 2 } },
        { name: "free-port-53", run: { command: ["systemctl", "disable", "--now", "systemd-resolved"], onFailure: "continue" } },
        { name: "config", file: { path: "/etc/dnsmasq.d", archive: new pulumi.asset.FileArchive("dnsmasq.d") } },
        { name: "restart", run: { script: "systemctl enable dnsmasq; systemctl restart dnsmasq" }, rerunAfter: ["config"] },
    ],
    readyConditions: [{ tcpPort: 53 }],
}));

export const addresses = servers.map(server => server.ipv4Address);
