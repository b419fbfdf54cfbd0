//! What `docs/until.md` advises where no resource can wait.

use super::*;

#[test]
fn the_hook_retries_a_create_that_iam_refuses_and_no_other() {
    needs!("kubernetes");
    let source = r#"
import pulumi
from iam import outlast_iam
pulumi.CustomResource("cloud:index:Thing", "function", {"value": 1}, pulumi.ResourceOptions(hooks=outlast_iam))"#;
    let stack = Stack::new(json!({})).with_python(source).with_cloud();
    stack.write("iam.py", include_str!("../../../examples/iam-retry/iam.py"));
    let too_early = "The role defined for the function cannot be assumed by Lambda.";
    stack.write("refusals", [too_early, "The code is too large.", too_early].join("\n"));
    stack.up().fails().says("The code is too large.");
    assert_eq!(stack.read("creates").lines().count(), 2);
    stack.up().ok().says("retrying create");
    assert_eq!((stack.read("creates").lines().count(), stack.value_of("function")), (4, json!(1)));
}

#[test]
fn pulumi_do_makes_one_wait_with_no_program_and_no_stack() {
    needs!("kubernetes");
    let (mut stack, port) = (Stack::without_state(json!({})), free_port());
    stack.program = Json::Null;
    let manual = include_str!("../../../docs/until.md");
    let command =
        manual.split("```sh\n").filter_map(|rest| rest.split("```").next()).find(|it| it.starts_with("pulumi do"));
    let command = command.unwrap().replace("localhost:8080", &format!("127.0.0.1:{port}"));
    stack.start_shell(&command.replace("2m", "1s")).finish().fails().says("timed out after 1s");

    let mut wait = stack.start_shell(&command);
    wait.until_it_says("the connection was refused");
    stack.answer("200 ok");
    let _site = stack.start_site(port, &[]);
    wait.finish().ok();
    assert!(!stack.directory().join(".pulumi/stacks").exists());

    let component = ["do", "ready:index:Until", "create", "--stateless", "--yes", "--function", GET_THING];
    stack.pulumi(&component).fails().says("is a component, so only a program can make one");
}
