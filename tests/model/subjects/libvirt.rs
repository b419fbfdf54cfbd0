//! libvirt resources.

use super::{Readiness, Subject, listed_by, never_at};
use crate::harness::json;

pub fn all() -> Vec<Subject> {
    vec![
        Subject {
            weight: 3,
            plain_path: Some("memoryMib"),
            optional_path: Some("vcpus"),
            mistake: Some(json!({"disks": [{"volume": "missing"}]})),
            renames_in_place: true,
            detects_drift: true,
            readiness: Some(Readiness {
                condition: json!({"type": "Running"}),
                never: never_at(".metadata.name"),
                rechecks: true,
                output: "status",
                passed: |status| status == "Running",
                reboot: Some("virsh suspend $NAME || true"),
                stop: Some("virsh destroy $NAME || true"),
                recover: "true",
            }),
            list: listed_by(
                r#"for name in $(virsh list --all --name | grep ^$TAG-); do virsh dumpxml --inactive $name | awk -F '[<>]' -v name=$name '
                    /<uuid>/ { uuid = $3 } /<memory / { plain = $3 / 1024 - 64 } /<vcpu / { if ($3 > 1) optional = $3 - 1 }
                    END { print name "," uuid "," plain "," optional "," }'; done"#,
            ),
            make_stranger: r#"echo "<domain type='qemu'><name>$NAME</name><memory>66560</memory><os><type>hvm</type></os></domain>" | virsh define /dev/stdin"#.to_owned(),
            drift: Some("virsh setmaxmem $NAME 73M --config".to_owned()),
            delete: Some("virsh destroy $NAME || true; virsh undefine $NAME".to_owned()),
            ..Subject::new("ready:libvirt:Domain", |_, name, values| {
                let (memory, vcpus) = (64 + values.plain, values.optional.map(|value| value + 1));
                json!({"name": name, "type": "qemu", "memoryMib": memory, "vcpus": vcpus, "allowRestart": true, "stopTimeout": "0"})
            })
        },
        Subject {
            weight: 2,
            plain_path: Some("dnsDomain"),
            detects_drift: true,
            readiness: Some(Readiness {
                condition: json!({"type": "Active"}),
                never: never_at(".metadata.name"),
                rechecks: false,
                output: "bridge",
                passed: |bridge| bridge.starts_with("virbr"),
                reboot: None,
                stop: Some("virsh net-destroy $NAME || true"),
                recover: "true",
            }),
            list: listed_by(
                r#"for name in $(virsh net-list --all --name | grep ^$TAG-); do virsh net-dumpxml --inactive $name | awk -F "[<>']" -v name=$name '
                    /<uuid>/ { uuid = $3 } /<domain / { plain = substr($3, 2) }
                    END { print name "," uuid "," plain ",1," }'; done"#,
            ),
            make_stranger: r#"echo "<network><name>$NAME</name><bridge name='$NAME'/></network>" | virsh net-define /dev/stdin"#.to_owned(),
            drift: Some(r#"virsh net-dumpxml --inactive $NAME | sed "s/<domain name='d.'/<domain name='d9'/" | virsh net-define /dev/stdin"#.to_owned()),
            delete: Some("virsh net-destroy $NAME || true; virsh net-undefine $NAME".to_owned()),
            ..Subject::new("ready:libvirt:Network", |_, name, values| {
                json!({"name": name, "mode": "isolated", "dnsDomain": format!("d{}", values.plain), "allowRestart": true})
            })
        },
        Subject {
            plain_path: Some("path"),
            has_exclusive_input: true,
            detects_drift: true,
            list: listed_by(
                r#"for name in $(ls /etc/libvirt/storage | sed -n "/^$TAG-/s/.xml$//p"); do virsh pool-dumpxml --inactive $name | awk -F '[<>]' -v name=$name '
                    /<uuid>/ { uuid = $3 } /<path>/ { plain = substr($3, length($3)) }
                    END { print name "," uuid "," plain ",1," }'; done"#,
            ),
            make_stranger: "virsh pool-define-as $NAME dir --target /var/lib/libvirt/modelled/$NAME-strangers".to_owned(),
            drift: Some("virsh pool-dumpxml --inactive $NAME | sed 's|.</path>|9</path>|' | virsh pool-define /dev/stdin".to_owned()),
            delete: Some("virsh pool-destroy $NAME || true; virsh pool-undefine $NAME".to_owned()),
            ..Subject::new("ready:libvirt:Pool", |place, name, values| {
                json!({"name": name, "path": format!("/var/lib/libvirt/modelled/{}-{}-{}", place.tag, place.retained, values.plain)})
            })
        },
        Subject {
            holds_data: true,
            has_create_only_input: true,
            list: listed_by(
                r#"cd /var/lib/libvirt/images; for name in $(ls | grep ^$TAG-); do
                    echo $name,$(stat -c %i-%.9W $name),1,1,$(head -c 3 $name | grep -c QFI); done"#,
            ),
            make_stranger: "virsh vol-create-as default $NAME 1M".to_owned(),
            delete: Some("virsh vol-delete --pool default $NAME".to_owned()),
            ..Subject::new("ready:libvirt:Volume", |_, name, values| {
                json!({"name": name, "size": "1MiB", "format": if values.create_only == 0 { "raw" } else { "qcow2" }})
            })
        },
    ]
}
