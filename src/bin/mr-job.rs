//! Shows, stops and forgets jobs.

fn main() -> std::process::ExitCode {
    mrkit::cli::main(mrkit::cli::job::run)
}
