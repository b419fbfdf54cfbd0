//! The parts of a resource's URN: `urn:pulumi:STACK::PROJECT::PARENT$TYPE::NAME`.

pub struct Urn<'a>(pub &'a str);

impl<'a> Urn<'a> {
    pub fn token(&self) -> &'a str {
        self.0.split("::").nth(2).and_then(|types| types.rsplit('$').next()).unwrap_or_default()
    }

    pub fn name(&self) -> &'a str {
        self.0.splitn(4, "::").last().unwrap_or_default()
    }

    /// The package that it serves, if it is a provider.
    pub fn provided_package(&self) -> Option<&'a str> {
        self.token().strip_prefix("pulumi:providers:")
    }

    /// Whether it is a provider that the engine has made, and not the program.
    pub fn is_default_provider(&self) -> bool {
        self.provided_package().is_some() && (self.name() == "default" || self.name().starts_with("default_"))
    }

    /// The URN of its child of this type and the same name.
    pub fn of_child(&self, token: &str) -> String {
        let name = self.name();
        format!("{}${token}::{name}", self.0.strip_suffix(&format!("::{name}")).unwrap_or(self.0))
    }
}
