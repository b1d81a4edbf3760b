//! Shows the files that mrkit and Hadoop's MapReduce leave.

fn main() -> std::process::ExitCode {
    mrkit::cli::main(mrkit::cli::dump::run)
}
