use std::any::Any;

/// A transaction of any database driver. A reference to one converts into it.
#[derive(Debug)]
pub enum AppTransaction<'a> {
    /// From `&mut`.
    Exclusive(&'a mut (dyn Any + Send)),
    /// From `&`.
    Shared(&'a (dyn Any + Send + Sync)),
}

impl<'a> AppTransaction<'a> {
    /// The transaction, if it is a `&mut T`.
    pub fn downcast_mut<T: Any>(self) -> Result<&'a mut T, Self> {
        match self {
            Self::Exclusive(any) if any.is::<T>() => Ok(any.downcast_mut().expect("it is one")),
            other => Err(other),
        }
    }

    /// The transaction, if it is a `&T` or a `&mut T`.
    pub fn downcast_ref<T: Any>(self) -> Result<&'a T, Self> {
        match self {
            Self::Shared(any) => any.downcast_ref().ok_or(Self::Shared(any)),
            exclusive => exclusive.downcast_mut().map(|found| &*found),
        }
    }
}

impl<'a, T: Any + Send> From<&'a mut T> for AppTransaction<'a> {
    fn from(transaction: &'a mut T) -> Self {
        Self::Exclusive(transaction)
    }
}

impl<'a, T: Any + Send + Sync> From<&'a T> for AppTransaction<'a> {
    fn from(transaction: &'a T) -> Self {
        Self::Shared(transaction)
    }
}
