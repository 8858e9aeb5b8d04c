//! A question whose answer counts only with the sealed state that asked it.

use serde_json::json;

use super::Input;
use crate::error::Error;
use crate::store::Index;

impl Input {
    /// Asks the user to confirm, and fails with a tool error unless the user does.
    ///
    /// Unlike a plain question's, the answer counts only together with the sealed state that asked
    /// it: for this principal, these arguments and this very `message`. No argument can stand in
    /// for it. The same confirmed request can be sent again until the state expires, unless you
    /// use [`confirm_once`](Self::confirm_once) or the tool is idempotent.
    pub async fn confirm(&self, key: &str, message: &str) -> Result<(), Error> {
        self.confirmation(key, message).await.map(drop)
    }

    /// As [`confirm`](Self::confirm), but one confirmation lets one call through, on any instance.
    ///
    /// An endpoint with a [`sealing_key`](crate::McpBuilder::sealing_key) needs a
    /// [`store`](crate::McpBuilder::store) for this, since its confirmations outlast a restart.
    pub async fn confirm_once(&self, key: &str, message: &str) -> Result<(), Error> {
        let settings = &self.0.runtime.settings;
        if settings.has_lasting_key && !settings.has_named_store {
            return Err(Error::needs_a_store("confirm_once"));
        }
        let nonce = self.confirmation(key, message).await?;
        // It outlasts the confirmation by a margin, for instances whose clocks differ.
        let lifetime = settings.limits.input_time.saturating_mul(2);
        let used = Error::refused_input(
            "This confirmation has already been used. Call the tool again to ask for a new one.",
        );
        let write = Index::new(&*self.0.runtime.store, "confirmed:").put(&nonce, lifetime);
        self.0.unit().reserve(write, used).await
    }

    /// Gives the nonce of the confirmation.
    async fn confirmation(&self, key: &str, message: &str) -> Result<String, Error> {
        let nonce = self.0.questions.expect_confirmation(
            key,
            message,
            self.0.runtime.settings.limits.input_time,
        );
        let form = json!({"type": "object", "properties": {"ok": {"type": "boolean", "title": "Confirm"}}, "required": ["ok"]});
        match self.elicit_with_schema(key, message, form).await.accepted() {
            Some(content) if content["ok"] == true => Ok(nonce),
            _ => Err(Error::refused_input(
                "The user did not confirm, so nothing was done.",
            )),
        }
    }
}
