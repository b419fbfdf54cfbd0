"""Retries the create of a resource whose IAM role AWS does not know everywhere yet."""

import asyncio

import pulumi


async def retry(args: pulumi.ErrorHookArgs) -> bool:
    is_too_early = args.failed_operation == "create" and "cannot be assumed" in args.errors[0]
    if not is_too_early or len(args.errors) > 8:
        return False
    await asyncio.sleep(len(args.errors))
    return True


outlast_iam = pulumi.ResourceHookBinding(on_error=[pulumi.ErrorHook("outlast-iam", retry)])
