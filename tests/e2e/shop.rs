//! The shop examples, which wait for an application and then for its URL.

use crate::harness::*;
use crate::languages::example;

/// Plays the kubelet and the shop, for a program that waits for a Deployment and then for the URL that it is given.
fn bring_the_shop_up(stack: &Stack, start: impl FnOnce(&str) -> Process) -> Run {
    let port = free_port();
    stack.answer(r#"200 {"version": "v0"}"#);
    let site = stack.start_site(port, &[]);
    let mut up = start(&format!("http://127.0.0.1:{port}/healthz"));
    up.until_it_says(&format!("Deployment {}/web", stack.name));
    assert_eq!(site.count("GET"), 0, "the Endpoint has not waited for its dependency");
    stack.start_pod("shop:v1");
    up.until_it_says(".status.json.version is \"v0\"");
    stack.answer(r#"200 {"version": "v1"}"#);
    let run = up.finish().ok();
    drop(site);
    run
}

fn the_shop_comes_up(stack: &Stack, meanwhile: impl FnOnce(&mut Process)) {
    bring_the_shop_up(stack, |url| {
        stack.set_config("url", url);
        let mut up = stack.start(&["up", "--yes"]);
        meanwhile(&mut up);
        up
    });
    assert_eq!(stack.exported()["version"], "v1");
    assert_eq!(stack.state().iter().filter(|one| one["type"] == "pulumi:providers:ready").count(), 1);
    stack.destroy().ok();
}

mod wait_for_and_endpoint {
    use super::*;

    macro_rules! in_each_language {
        ($($(#[$tier:meta])* $language:ident needs $need:literal),*) => {$(
            #[test]
            $(#[$tier])*
            fn $language() {
                needs!("kubernetes", $need, "pulumi-kubernetes");
                the_shop_comes_up(&example(concat!("shop-", stringify!($language))), |_| {});
            }
        )*};
    }

    in_each_language!(
        typescript needs "installed",
        python needs "installed",
        yaml needs "installed",
        #[ignore = "make test-all runs it"] go needs "go"
    );

    #[test]
    fn automation() {
        needs!("kubernetes", "installed", "pulumi-kubernetes");
        let (stack, python) = (example("shop-automation"), installed("python/bin/python"));
        let start = |url: &str| Process::start(&mut stack.command(python.to_str().unwrap(), &["main.py", url]), "");
        bring_the_shop_up(&stack, start).says("version: v1");
    }
}

#[test]
fn a_release_and_then_a_url_are_waited_for() {
    needs!("kubernetes", "installed", "helm");
    let stack = example("helm-release");
    the_shop_comes_up(&stack, |up| {
        up.until_it_says("/shop does not exist");
        stack.run("helm", &["install", "shop", "../shop-chart"]).ok();
    });
}
