use super::*;

#[test]
fn each_mistake_is_named_at_preview() {
    needs!("kubernetes");
    let web = |more| with(json!({"url": "http://127.0.0.1:1"}), more);
    let cases = [
        (json!({"url": "shop.example:80"}), "url: must start with a scheme"),
        (json!({"url": "ftp://shop.example"}), "url: has a scheme that is not known here"),
        (json!({"url": "http:///healthz"}), "url: has no host"),
        (json!({"url": "http://shop.example:99999"}), "url: is not a valid URL: invalid port"),
        (json!({"url": "tcp://shop.example"}), "url: needs a port"),
        (json!({"url": "dns://shop.example"}), "url: has no name to look up"),
        (json!({"url": "dns:///shop.example?type=NOPE"}), "url: has a type that is no record type"),
        (
            json!({"url": "tcp://127.0.0.1:1", "expectStatus": [200]}),
            "expectStatus: goes only with the schemes http and https",
        ),
        (
            json!({"url": "grpc://127.0.0.1:1", "insecure": true}),
            "insecure: goes only with the schemes http, https and grpcs",
        ),
        (json!({"url": "postgres://127.0.0.1/db?port=x"}), "url: has a port that is not a number"),
        (
            json!({"url": "dns://127.0.0.1:1/a", "address": "127.0.0.1"}),
            "address: goes only with a URL that has one host",
        ),
        (web(json!({"address": "http://127.0.0.1"})), "address: must be a host or host:port"),
        (web(json!({"absent": true, "expectStatus": [200]})), "expectStatus: does not go with absent"),
        (web(json!({"absent": true, "readyConditions": [{"jsonPath": ".status.code"}]})), "do not go with absent"),
        (web(json!({"atDelete": true, "always": true})), "always: does not go with atDelete"),
        (web(json!({"method": "G T"})), "method: must be a method"),
        (web(json!({"headers": {"X-A": "b\r\nHost: c"}})), "must not hold a line break"),
        (web(json!({"expectStatus": [20]})), "expectStatus[0]: must be a whole number from 100 to 599"),
        (web(json!({"interval": "0"})), "interval: must be longer than zero"),
        (web(json!({"clientCertificate": "client.crt"})), "clientKey: is required with clientCertificate"),
        (
            web(json!({"caCertificate": "-----BEGIN CERTIFICATE-----\n?"})),
            "caCertificate: it holds no certificate in PEM",
        ),
        (
            web(json!({"readyConditions": [{"type": "Ready"}]})),
            "readyConditions[0].type: there are no conditions and no phase",
        ),
        (web(json!({"readyConditions": [{"jsonPath": ".json.a"}]})), "there is no key \"json\" here, only status"),
        (
            web(json!({"failConditions": [{"jsonPath": ".status.statusCode"}]})),
            "status has no key \"statusCode\", only code",
        ),
        (web(json!({"failConditions": [{"jsonPath": ".status.headers.ETag"}]})), "write \"etag\""),
    ];
    let mut stack = stack(json!({}));
    for (inputs, words) in cases {
        *stack.inputs("it") = inputs;
        stack.preview().fails().says(words);
    }
    *stack.inputs("it") = web(json!({"caCertificate": "missing.crt"}));
    stack.preview().ok();
    stack.up().fails().says("caCertificate: it is not PEM, and missing.crt cannot be read");
}
