/// A name that nobody can guess, as the hex digits of `N` random bytes.
pub(crate) fn random<const N: usize>() -> String {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system has no source of randomness");
    hex::encode(bytes)
}
