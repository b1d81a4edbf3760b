//! Sorts records into spills.

fn main() -> std::process::ExitCode {
    mrkit::cli::main(mrkit::cli::spill::run)
}
