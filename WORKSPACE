workspace(name = "telesym")

load("//tools:builtin_rules.bzl", "builtin_rules")
load("//tools:system_library.bzl", "system_library")

builtin_rules()

# Every library comes from the system; tools/packages.txt names the packages.

system_library(
    name = "absl",
    pkg_config = [
        "absl_cleanup",
        "absl_flat_hash_map",
        "absl_flat_hash_set",
        "absl_random_random",
        "absl_statusor",
        "absl_str_format",
        "absl_strings",
        "absl_synchronization",
        "absl_time",
    ],
)

system_library(
    name = "archive",
    pkg_config = ["libarchive"],
)

system_library(
    name = "cli11",
    pkg_config = ["CLI11"],
)

system_library(
    name = "crypto",
    pkg_config = ["libcrypto"],
)

system_library(
    name = "curl",
    pkg_config = ["libcurl"],
)

system_library(
    name = "deflate",
    pkg_config = ["libdeflate"],
)

system_library(
    name = "elf",
    pkg_config = ["libelf"],
)

system_library(
    name = "gnutls",
    pkg_config = ["gnutls"],
)

system_library(
    name = "grpc",
    linkopts = ["-lgpr"],
    pkg_config = ["grpc++"],
)

system_library(
    name = "grpc_reflection",
    linkopts = ["-lgrpc++_reflection"],
)

system_library(
    name = "gtest",
    pkg_config = ["gmock_main"],
)

system_library(
    name = "iberty",
    linkopts = ["-liberty"],
)

system_library(
    name = "icu",
    pkg_config = ["icu-uc"],
)

system_library(
    name = "isal",
    pkg_config = ["libisal"],
)

system_library(
    name = "json",
    pkg_config = ["nlohmann_json"],
)

system_library(
    name = "lzma",
    pkg_config = ["liblzma"],
)

system_library(
    name = "microhttpd",
    pkg_config = ["libmicrohttpd"],
)

system_library(
    name = "prometheus",
    pkg_config = ["prometheus-cpp-core"],
)

system_library(
    name = "protobuf",
    pkg_config = ["protobuf"],
)

system_library(
    name = "pugixml",
    pkg_config = ["pugixml"],
)

system_library(
    name = "re2",
    pkg_config = ["re2"],
)

system_library(
    name = "seccomp",
    pkg_config = ["libseccomp"],
)

system_library(
    name = "spdlog",
    pkg_config = ["spdlog"],
)

# Header-only, with no pkg-config file.
system_library(name = "utfcpp")

system_library(
    name = "xxhash",
    pkg_config = ["libxxhash"],
)

system_library(
    name = "zlib",
    pkg_config = ["zlib"],
)

system_library(
    name = "zstd",
    pkg_config = ["libzstd"],
)
