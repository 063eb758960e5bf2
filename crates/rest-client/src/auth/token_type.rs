//! The kinds of token that RFC 8693 names.

/// What kind of token is offered in an exchange.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TokenType {
    /// An OAuth2 access token.
    AccessToken,
    /// An OAuth2 refresh token.
    RefreshToken,
    /// An OpenID Connect ID token.
    IdToken,
    /// A JSON Web Token.
    Jwt,
    /// A SAML 1.1 assertion.
    Saml1,
    /// A SAML 2.0 assertion.
    Saml2,
}

impl TokenType {
    pub(super) const ALL: [Self; 6] =
        [Self::IdToken, Self::AccessToken, Self::Jwt, Self::Saml2, Self::Saml1, Self::RefreshToken];

    /// The URN that names it, in a token request and as a setting.
    pub fn urn(self) -> &'static str {
        match self {
            Self::AccessToken => "urn:ietf:params:oauth:token-type:access_token",
            Self::RefreshToken => "urn:ietf:params:oauth:token-type:refresh_token",
            Self::IdToken => "urn:ietf:params:oauth:token-type:id_token",
            Self::Jwt => "urn:ietf:params:oauth:token-type:jwt",
            Self::Saml1 => "urn:ietf:params:oauth:token-type:saml1",
            Self::Saml2 => "urn:ietf:params:oauth:token-type:saml2",
        }
    }
}
