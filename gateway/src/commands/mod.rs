//! The subcommands. Each has its `Args` and its `run`.

pub mod check;
pub mod init;
pub mod report;
pub mod run;
pub mod stdio;
pub mod try_recipe;

/// Ends at an interrupt, or a request to terminate. It listens from when it is called.
pub fn interrupted() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        })
    }
    #[cfg(not(unix))]
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
