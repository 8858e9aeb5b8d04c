//! The HTTP layers that need no endpoint. `crate::layer` exports them.

mod arrived;
mod bearer;
mod body_limit;
mod cancel;
mod future;
mod origin;
mod version;

pub use bearer::{Bearer, BearerLayer};
pub use body_limit::{BodyLimit, BodyLimitLayer};
pub use cancel::{Cancel, CancelFuture, CancelLayer, Cancellation};
pub use future::ResponseFuture;
pub(crate) use future::take_ready;
pub use origin::{Origin, OriginLayer};
pub use version::{Accepted, Version, VersionLayer, media_refusal, unsupported_revision};
pub(crate) use version::{check_mirrored_params, check_name_header};
