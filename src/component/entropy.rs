//! Gives `getrandom` the host's `wasi:random/random`.

use crate::wit::bindings::wasi::random::random::get_random_u64;

/// # Safety
///
/// `dest` is valid for writes of `len` bytes, which `getrandom` guarantees.
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(
    dest: *mut u8,
    len: usize,
) -> Result<(), getrandom::Error> {
    let bytes = std::iter::repeat_with(get_random_u64).flat_map(u64::to_le_bytes);
    for (offset, byte) in bytes.take(len).enumerate() {
        // SAFETY: `offset` is less than `len`.
        unsafe { dest.add(offset).write(byte) };
    }
    Ok(())
}
