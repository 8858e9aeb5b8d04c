//! Business state that a model passes from one call to the next.

use std::fmt::{self, Display};
use std::sync::Arc;

use super::Unit;
use crate::auth::{Principal, owner_of};
use crate::error::Error;
use crate::runtime::Runtime;
use crate::state::{Binding, Handle, StoredHandle, refused};
use crate::util::{digest, hex};

/// Makes and opens the caller's handles. It is an extractor.
///
/// A handle is bound to its principal, tenant and purpose, and expires. Every refusal is the same
/// tool error, whatever its cause.
///
/// | Kind | Make | Use | Can be revoked or used once |
/// |---|---|---|---|
/// | Sealed: the string holds the value | [`seal`](Self::seal) | [`open`](Self::open) | No |
/// | Stored: the string names a record | [`store`](Self::store) | [`get`](Self::get), [`take`](Self::take) | Yes |
///
/// In a call with a transaction, changes to stored handles commit or roll back with it.
///
/// ```
/// # use std::time::Duration;
/// use mcp_axum::{Error, Handle, Handles};
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Quote {
///     cents: u64,
/// }
///
/// impl Handle for Quote {
///     const PURPOSE: &'static str = "quote";
///     const LIFETIME: Duration = Duration::from_secs(600);
/// }
///
/// async fn quote(handles: Handles) -> Result<String, Error> {
///     handles.seal(&Quote { cents: 1250 })
/// }
/// ```
#[derive(Clone)]
pub struct Handles {
    unit: Arc<Unit>,
    binding: Binding,
}

impl Handles {
    pub(crate) fn new(unit: Arc<Unit>, who: Option<&Principal>) -> Self {
        Self {
            unit,
            binding: Binding {
                owner: *owner_of(who),
                resource: [0; 32],
            },
        }
    }

    /// Handles that are also bound to one version of a resource. Give the version that is current
    /// when you open one, and a handle made before the resource changed is refused.
    #[must_use]
    pub fn for_resource(&self, id: impl Display, version: impl Display) -> Self {
        let mut bound = self.clone();
        bound.binding.resource =
            digest::of(&[id.to_string().as_bytes(), version.to_string().as_bytes()]);
        bound
    }

    /// Makes a sealed handle, which needs no store.
    pub fn seal<T: Handle>(&self, value: &T) -> Result<String, Error> {
        self.runtime().sealer.seal(
            &self.context::<T>(),
            T::LIFETIME,
            &serde_json::to_vec(value).map_err(Error::internal)?,
        )
    }

    /// Opens a sealed handle.
    pub fn open<T: Handle>(&self, handle: &str) -> Result<T, Error> {
        let open = |context| self.runtime().sealer.open(&context, handle);
        let json = open(self.binding.context::<T>()).or_else(|| open(self.context::<T>()));
        json.and_then(|json| serde_json::from_slice(&json).ok())
            .ok_or_else(refused::<T>)
    }

    /// Makes a stored handle.
    pub async fn store<T: Handle>(&self, value: &T) -> Result<String, Error> {
        let handle = hex::encode(digest::random::<16>());
        self.unit
            .write(
                self.binding.write(self.runtime(), &handle, value)?,
                Error::internal("a random handle is already in use"),
            )
            .await
            // A handle is often made last, and "safe to retry" would then repeat the work.
            .map_err(|error| match self.unit.holds_key_without_transaction() {
                true => Error::interrupted_by_store(&error),
                false => error,
            })?;
        Ok(handle)
    }

    /// Reads a stored handle, which stays valid.
    pub async fn get<T: Handle>(&self, handle: &str) -> Result<T, Error> {
        let record = self.find::<T>(handle).await?;
        self.binding.value_in(&record)
    }

    /// Reads a stored handle and ends it. Of any number of calls, on any instances, one succeeds.
    ///
    /// In a call with a transaction, it is the commit that succeeds only once. Without one the
    /// handle is gone at once, so ask any questions first.
    pub async fn take<T: Handle>(&self, handle: &str) -> Result<T, Error> {
        let record = self.find::<T>(handle).await?;
        let value = self.binding.value_in(&record)?;
        self.delete::<T>(&record).await?;
        Ok(value)
    }

    /// Ends a stored handle, whatever resource it is bound to.
    pub async fn revoke<T: Handle>(&self, handle: &str) -> Result<(), Error> {
        let record = self.find::<T>(handle).await?;
        self.delete::<T>(&record).await
    }

    async fn find<T: Handle>(&self, handle: &str) -> Result<StoredHandle, Error> {
        let pending = |key: &str| self.unit.pending(key);
        self.binding
            .find::<T>(self.runtime(), handle, pending)
            .await
    }

    /// The owner's share gets the room back first, and loses it again if the handle was gone. A
    /// caller who hung up in between would keep it.
    async fn delete<T: Handle>(&self, record: &StoredHandle) -> Result<(), Error> {
        let (unit, delete) = (self.unit.clone(), record.delete(self.runtime()));
        let gone = refused::<T>();
        let deleting = async move { unit.write(delete, gone).await };
        self.runtime().finish(deleting).await
    }

    /// What is sealed in a preview opens only in previews, as in a later step of the same plan.
    fn context<T: Handle>(&self) -> digest::Digest {
        let context = self.binding.context::<T>();
        if self.unit.is_preview() {
            digest::of(&[b"preview", &context])
        } else {
            context
        }
    }

    fn runtime(&self) -> &Runtime {
        self.unit.runtime()
    }
}

impl fmt::Debug for Handles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handles").finish_non_exhaustive()
    }
}
