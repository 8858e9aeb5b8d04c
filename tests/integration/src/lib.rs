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

#[doc = include_str!("../../../docs/server-card.md")]
mod server_card {}

pages!(approvals, apps, skills);
pages!(architecture, errors, input, retries, subscriptions, tasks);
pages!(authorization, events, providers);
pages!(arguments, compatibility, redis, stores);
pages!(deployment, doctor, limits, telemetry);
pages!(search, toolsets);
pages!(handlers, layers, openapi, routes);
