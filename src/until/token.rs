//! A function's token: `PACKAGE:MODULE:NAME`.

use std::fmt;

use anyhow::{Result, bail, ensure};

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub package: &'a str,
    module: &'a str,
    name: &'a str,
}

impl<'a> Token<'a> {
    /// The engine panics at some tokens and leaves the stack locked, so it must get none that has not passed here.
    pub fn parse(text: &'a str) -> Result<Self> {
        let is_name = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphabetic())
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
        };
        match Vec::from_iter(text.split(':'))[..] {
            [package, module, name] if is_name(package) && !name.is_empty() && !text.contains(char::is_whitespace) => {
                ensure!(!["pulumi", "ready"].contains(&package), "the package {package} has no functions to wait on");
                Ok(Self { package, module, name })
            }
            _ => {
                bail!("must be a token of the form PACKAGE:MODULE:NAME, such as aws:lb/getLoadBalancer:getLoadBalancer")
            }
        }
    }

    /// A function that its package does not have, so that calling it does nothing.
    pub fn decoy(&self) -> Self {
        Self { module: "index", name: "readyNoSuchFunction", ..*self }
    }

    /// YAML programs and the registry shorten the tokens of bridged providers. This is the whole one, if it was shortened.
    pub fn long_form(&self) -> Option<String> {
        let Self { package, module, name } = self;
        (!module.contains('/')).then(|| format!("{package}:{module}/{name}:{name}"))
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}:{}", self.package, self.module, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_token_that_is_safe_for_the_engine_passes() {
        for text in ["aws:lb/getLoadBalancer:getLoadBalancer", "azure-native:web/v20240401:getWebApp", "a::b"] {
            assert_eq!(Token::parse(text).unwrap().to_string(), text);
        }
        for text in
            ["", "get", "aws:get", "aws:lb:", ":lb:get", "a:b:c:d", "a b:c:d", "a/b:c:d", "a:b:c\n", "pulumi:a:b"]
        {
            assert!(Token::parse(text).is_err(), "{text:?}");
        }
    }
}
