//! Merges spills into one map output.

fn main() -> std::process::ExitCode {
    mrkit::cli::main(mrkit::cli::merge::run)
}
