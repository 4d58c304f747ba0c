//! Links the installed libtidegate, or else builds this repository's and bundles it.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs};

const BUILD_PACKAGES: &str = "gcc libc6-dev cmake ninja-build pkg-config libxxhash-dev uthash-dev \
                              libconfig-dev libmd-dev libjansson-dev libsqlite3-dev";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(bundled)");
    println!("cargo::rerun-if-changed=build.rs");
    let Err(absence) = link_installed() else {
        return;
    };
    if let Err(failure) = bundle() {
        eprintln!("No installed tidegate was used: {absence}");
        eprintln!("Building it failed too: {failure}");
        eprintln!("On Debian, that needs: apt-get install {BUILD_PACKAGES}");
        exit(1);
    }
}

fn link_installed() -> Result<(), Box<dyn Error>> {
    let mut search = pkg_config::Config::new();
    search.range_version("1.0".."2").cargo_metadata(false).probe("tidegate")?;
    let include = pkg_config::get_variable("tidegate", "includedir")?;
    let folder = Path::new(&include).join("tidegate");
    println!("cargo::rerun-if-changed={}", folder.display());

    // Its version does not say which calls it has, and a missing one would fail in the linker.
    let declared = read_headers(&folder).map_err(|cause| format!("{folder:?}: {cause}"))?;
    let bindings = include_str!("src/sys.rs").split("pub fn ").skip(1);
    let mut calls = bindings.filter_map(|rest| Some(rest.split_once('(')?.0));
    if let Some(call) = calls.find(|call| !declared.contains(&format!("{call}("))) {
        return Err(format!("the one in {folder:?} is too old, and lacks {call}").into());
    }
    search.cargo_metadata(true).probe("tidegate")?;
    Ok(())
}

fn read_headers(path: &Path) -> std::io::Result<String> {
    if !path.is_dir() {
        return fs::read_to_string(path);
    }
    fs::read_dir(path)?.map(|entry| read_headers(&entry?.path())).collect()
}

fn bundle() -> Result<(), Box<dyn Error>> {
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
