//! The files that `pack new` writes.

/// Files by their relative paths.
pub type Sources = &'static [(&'static str, &'static str)];

/// Embeds files of a folder under `sdk/`. A test compares each list with its folder.
macro_rules! sdk_files {
    ($folder:literal, [$($path:literal),* $(,)?]) => {
        &[$(($path, include_str!(concat!("../../../../sdk/", $folder, "/", $path)))),*]
    };
}

pub const WIT: &str = include_str!("../../../../wit/pack.wit");

pub const COMMON: Sources = &[("scenarios/check.yaml", include_str!("check.yaml"))];

pub const RUST: Sources = &[
    (".gitignore", "*.wasm\ntarget/\n"),
    ("Cargo.toml", include_str!("rust/Cargo.toml.in")),
    ("src/lib.rs", include_str!("rust/lib.rs")),
];

pub const TYPESCRIPT: Sources = &[
    (".gitignore", "*.wasm\nnode_modules/\n"),
    ("package.json", include_str!("typescript/package.json.in")),
    ("tsconfig.json", include_str!("typescript/tsconfig.json.in")),
    ("src/pack.ts", include_str!("typescript/pack.ts")),
];

pub const PYTHON: Sources = &[
    (".gitignore", "*.wasm\n__pycache__/\n"),
    ("pyproject.toml", include_str!("python/pyproject.toml.in")),
    ("app.py", include_str!("python/app.py")),
];

pub const TYPESCRIPT_SDK: Sources = sdk_files!(
    "typescript/loopx-sdk",
    [
        "build.js",
        "package.json",
        "src/action.ts",
        "src/arguments.ts",
        "src/component.ts",
        "src/context.ts",
        "src/effects.ts",
        "src/failure.ts",
        "src/file.ts",
        "src/globals.ts",
        "src/host.d.ts",
        "src/index.ts",
        "src/pack.ts",
        "src/records.ts",
        "src/replies.ts",
        "src/rows.ts",
        "src/wire.ts"
    ]
);

pub const PYTHON_SDK: Sources = sdk_files!(
    "python",
    [
        "loopx_sdk/__init__.py",
        "loopx_sdk/action.py",
        "loopx_sdk/cards.py",
        "loopx_sdk/command.py",
        "loopx_sdk/component.py",
        "loopx_sdk/context.py",
        "loopx_sdk/failure.py",
        "loopx_sdk/file.py",
        "loopx_sdk/pack.py",
        "loopx_sdk/py.typed",
        "loopx_sdk/records.py",
        "loopx_sdk/replies.py",
        "loopx_sdk/rows.py",
        "loopx_sdk/schema.py",
        "loopx_sdk/wire.py"
    ]
);
