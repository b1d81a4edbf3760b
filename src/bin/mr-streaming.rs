//! Runs a Hadoop Streaming job, without Hadoop.

fn main() -> std::process::ExitCode {
    mrkit::cli::streaming::main()
}
