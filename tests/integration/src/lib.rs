//! Tests of the library through its public API. This file compiles the manual's samples.
#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident),+ $(,)?) => {$(
        #[doc = include_str!(concat!("../../../docs/", stringify!($name), ".md"))]
        mod $name {}
    )+};
}

#[doc = include_str!("../../../README.md")]
mod readme {}

#[doc = include_str!("../../../docs/sign-in.md")]
mod sign_in {}

#[doc = include_str!("../../../docs/machines-and-companies.md")]
mod machines_and_companies {}

pages!(approvals, architecture, arguments, authorization);
pages!(compatibility, deployment, doctor, errors, events);
pages!(extensions, guide, handlers, input, layers, limits);
pages!(openapi, operations, providers, retries, routes, stores);
pages!(tasks, telemetry, toolsets);
