client:
  # Its metadata names another issuer than the one that it was fetched for, which RFC 8414 forbids.
  - auth/2025-03-26-oauth-metadata-backcompat
  # Roost signs in as a person, in a browser. These extensions sign in without one.
  - auth/client-credentials-basic
  - auth/client-credentials-jwt
  - auth/cross-app-access-complete-flow
