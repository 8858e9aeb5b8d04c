//! The HTTP layers that need no endpoint. `crate::layer` exports them.

mod arrived;
mod bearer;
mod body_limit;
mod cancel;
mod future;
mod origin;
mod read_ahead;
mod version;

pub use bearer::{Bearer, BearerFuture, BearerLayer};
pub(crate) use bearer::{LastCheck, hide_token};
pub use body_limit::{BodyLimit, BodyLimitLayer};
pub use cancel::{Cancel, CancelFuture, CancelLayer, Cancellation};
pub use future::ResponseFuture;
pub(crate) use future::take_ready;
pub use origin::{Origin, OriginLayer};
pub(crate) use read_ahead::SharedBody;
pub use version::{Accepted, Transport, Version, VersionLayer};
pub(crate) use version::{Target, check_mirrored_params, check_mirrored_target, check_name_header};
