//! Links the installed libtidegate, or else builds this repository's and bundles it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, exit};

const BUILD_PACKAGES: &str = "gcc libc6-dev cmake ninja-build pkg-config libxxhash-dev uthash-dev \
                              libconfig-dev libmd-dev libjansson-dev libsqlite3-dev";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(bundled)");
    println!("cargo::rerun-if-changed=build.rs");
    let Err(absence) = pkg_config::Config::new().range_version("1.0".."2").probe("tidegate") else {
        return;
    };
    if let Err(failure) = bundle() {
        eprintln!("No installed tidegate was used: {absence}");
        eprintln!("Building it failed too: {failure}");
        eprintln!("On Debian, that needs: apt-get install {BUILD_PACKAGES}");
        exit(1);
    }
}

fn bundle() -> Result<(), Box<dyn std::error::Error>> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo set no OUT_DIR")?);
    if env::var("TARGET")? != env::var("HOST")? {
        return Err("a cross build needs a tidegate that is installed for its target".into());
    }
    for source in ["CMakeLists.txt", "cmake", "include", "lib", "plugin"] {
        println!("cargo::rerun-if-changed={}", Path::new("../../..").join(source).display());
    }
    println!("cargo::rerun-if-changed=bundle");
    run(Command::new("cmake").args(["-G", "Ninja", "-S", "bundle", "-B"]).arg(&out))?;
    run(Command::new("cmake").arg("--build").arg(&out).arg("-j").arg(env::var("NUM_JOBS")?))?;

    println!("cargo::rustc-cfg=bundled");
    println!("cargo::rustc-link-search=native={}", out.display());
    println!("cargo::rustc-link-lib=static=tidegate_bundle");
    for library in ["libconfig", "libmd", "sqlite3"] {
        pkg_config::probe_library(library)?;
    }
    Ok(())
}

fn run(command: &mut Command) -> Result<(), String> {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} ended with {status}")),
        Err(error) => Err(format!("cannot run {:?}: {error}", command.get_program())),
    }
}
