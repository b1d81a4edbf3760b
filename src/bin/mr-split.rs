//! Divides files into splits.

fn main() -> std::process::ExitCode {
    mrkit::cli::main(mrkit::cli::split::run)
}
