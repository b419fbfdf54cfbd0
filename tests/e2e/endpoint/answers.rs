//! What counts as an answer, and what of it may be shown or sent on.

use super::*;

#[test]
fn conditions_never_pass_on_what_could_not_be_read() {
    needs!("kubernetes");
    let mut stack = Stack::new(json!({}));
    stack.use_no_proxy();
    let odd = stack.start_odd(&["web"]);
    let plain = |path| json!({"url": odd.url(path)});
    let ready = |path, condition| with(plain(path), json!({"readyConditions": [condition]}));
    let unless = |path, condition| with(plain(path), json!({"failConditions": [condition]}));
    let cel = |expression: &str| json!({"cel": expression});
    let (failed, too_long) =
        (json!({"jsonPath": ".status.json.state", "equals": "failed"}), Some("only the first 1 MiB"));
    let (statuses, _) = stack.try_all(&[
        (plain("late-sized"), None),
        (plain("late-chunked"), None),
        (plain("late-closing"), None),
        (plain("stalled"), Some("it answers 200 OK, but the body is late")),
        (plain("cut-closing"), Some("the body breaks off")),
        (plain("cut-gzip"), Some("the body breaks off")),
        (plain("long"), None),
        (unless("long", json!({"jsonPath": ".status.code", "equals": 500})), None),
        (ready("long", cel("status.body.contains('fine')")), None),
        (ready("events", cel("status.body.contains('fine')")), None),
        (unless("long", failed.clone()), too_long),
        (unless("long", cel("status.body.contains('failed')")), too_long),
        (ready("long", cel("!has(status.json)")), too_long),
        (ready("long", cel("!status['body'].contains('failed')")), too_long),
        (ready("long", cel("status.code == 200 && !status['body'].contains('failed')")), too_long),
        (ready("long", cel("status.body.contains('fine') && !status.body.contains('failed')")), too_long),
        (ready("long", cel("status.body.endsWith('x')")), too_long),
        (unless("events", cel("status.body.contains('failed')")), Some("the body has not ended")),
    ]);
    statuses[..3].iter().for_each(|status| assert_eq!(status["json"], json!({"state": "failed"})));
    stack.program["resources"] =
        json!({"it": {"type": "ready:index:Endpoint", "properties": unless("late-sized", failed)}});
    stack.up().fails().says(".status.json.state is \"failed\"; failConditions[0]");
}

#[test]
fn a_redirect_to_another_host_is_not_yet_and_credentials_stay_hidden() {
    needs!("kubernetes");
    let mut stack = Stack::new(json!({}));
    stack.use_no_proxy();
    let odd = stack.start_odd(&["web"]);
    let at = |host: &str, path: &str| format!("http://{host}:{}/{path}", odd.port("web"));
    let to = |host, more| with(json!({"url": at("shop.localhost", &format!("redirect?{}", at(host, "plain")))}), more);
    let cookie = |condition| json!({"url": odd.url("cookie"), "readyConditions": [condition]});
    let (statuses, run) = stack.try_all(&[
        (to("www.shop.localhost", json!({})), None),
        (to("cdn.localhost", json!({"followRedirects": true})), None),
        (to("cdn.localhost", json!({"readyConditions": [{"jsonPath": ".status.url", "matches": ".*cdn.*"}]})), None),
        (json!({"url": at("shop.example", "redirect?/who"), "address": "127.0.0.1"}), None),
        (to("login.localhost", json!({})), Some("it redirects to another host, http://login.localhost")),
        (
            to("login.localhost", json!({"followRedirects": true, "body": secret("hunter22")})),
            Some("where the secret body is not sent"),
        ),
        (cookie(json!({"jsonPath": ".status.headers.set-cookie", "equals": "a"})), Some("is [secret]")),
        (cookie(json!({"jsonPath": ".status.headers", "equals": "a"})), Some("is [secret]")),
        (cookie(json!({"cel": "status.headers['set-cookie'] == 'a'"})), Some("the expression is false")),
        (cookie(json!({"jsonPath": ".status.code", "equals": 201})), Some(".status.code is 200")),
        (json!({"url": odd.url("signed")}), None),
        (json!({"url": odd.url("signed"), "expectStatus": [302]}), None),
        (
            json!({"url": odd.url("signed"), "readyConditions": [{"jsonPath": ".status.url", "equals": "a"}]}),
            Some(".status.url is "),
        ),
    ]);
    let urls = Vec::from_iter(statuses[..4].iter().map(|status| status["url"].as_str().unwrap()));
    let elsewhere = at("cdn.localhost", "plain");
    assert_eq!(urls, [at("www.shop.localhost", "plain"), elsewhere.clone(), elsewhere, at("shop.example", "who")]);
    assert_eq!(odd.process.count("host=login"), 0);
    stack.stored().never_says("crumb42").never_says("hunter22").never_says("seal42");
    run.never_says("crumb42").never_says("seal42");
}
