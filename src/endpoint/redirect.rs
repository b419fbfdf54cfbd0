//! Which redirects are followed, and what goes along.

use http::StatusCode;
use reqwest::Url;

const MAX_REDIRECTS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Following {
    Never,
    /// Another host is usually a login page, which says nothing about the endpoint.
    OnItsHost,
    Anywhere,
}

pub struct Redirect<'a> {
    /// The endpoint's own URL.
    pub first: &'a Url,
    pub next: Url,
    pub code: StatusCode,
    /// How many have been followed before it.
    pub earlier: usize,
}

impl Redirect<'_> {
    pub fn keeps_request(&self) -> bool {
        matches!(self.code, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
    }

    /// Why it is not followed, if it is not. Only the origin is named, because the rest may hold a token.
    pub fn obstacle(&self, following: Following, has_secret_body: bool) -> Option<String> {
        let origin = self.next.origin().ascii_serialization();
        if self.earlier == MAX_REDIRECTS {
            Some(format!("it redirects more than {MAX_REDIRECTS} times"))
        } else if has_secret_body && self.keeps_request() && !self.may_carry_secret() {
            Some(format!("it redirects to {origin}, where the secret body is not sent; to send it, make that the url"))
        } else if following == Following::OnItsHost && site(self.first) != site(&self.next) {
            Some(format!("it redirects to another host, {origin}; to follow, set followRedirects to true"))
        } else {
            None
        }
    }

    fn may_carry_secret(&self) -> bool {
        let is_upgrade = (self.first.scheme(), self.next.scheme()) == ("http", "https");
        self.first.origin() == self.next.origin() || (is_upgrade && self.first.host() == self.next.host())
    }
}

fn site(url: &Url) -> &str {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    host.strip_prefix("www.").unwrap_or(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_followed(first: &str, next: &str, following: Following, has_secret_body: bool) -> bool {
        let (first, next) = (&first.parse().unwrap(), next.parse().unwrap());
        let redirect = Redirect { first, next, code: StatusCode::PERMANENT_REDIRECT, earlier: 0 };
        redirect.obstacle(following, has_secret_body).is_none()
    }

    #[test]
    fn a_host_is_the_same_with_or_without_www() {
        let follows = |first, next| is_followed(first, next, Following::OnItsHost, false);
        assert!(follows("http://shop.example", "https://WWW.shop.example.:8443/a"));
        assert!(follows("http://www.shop.example", "http://shop.example"));
        assert!(!follows("http://shop.example", "http://login.shop.example"));
        assert!(!follows("http://www.shop.example", "http://example"));
    }

    #[test]
    fn a_secret_body_leaves_its_origin_only_for_https_on_the_same_host() {
        let follows = |first, next| is_followed(first, next, Following::Anywhere, true);
        assert!(follows("https://shop.example", "https://shop.example/a"));
        assert!(follows("http://shop.example", "https://shop.example"));
        for next in ["http://shop.example", "https://shop.example:8443", "https://www.shop.example"] {
            assert!(!follows("https://shop.example", next), "{next}");
        }
    }
}
