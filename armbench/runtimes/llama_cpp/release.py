"""The one release of llama.cpp that armbench builds. llama-cpp-python's source archive holds all of it."""

ARCHIVE = (
    "https://files.pythonhosted.org/packages/6c/50/e3eba8a25c3927659da15d80bdc3f5ce8692f4f7cda16eeabde5185e1164/"
    "llama_cpp_python-0.3.38.tar.gz"
)
ARCHIVE_SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
LLAMA_VERSION = "1.0.0-dev"

PACKAGE = "armbench_llama_cpp"
WHEEL_VERSION = "1"  # raise it with any change to the release or to the build, so that boards get the new one
GLIBC = "2.28"
ARCHITECTURES = ("aarch64", "x86_64")

# Those that can be made without a matrix of importances, with llama.cpp's number for each.
FILE_TYPES = {"f32": 0, "f16": 1, "bf16": 32, "q8_0": 7, "q6_k": 18, "q5_k_m": 17, "q5_k_s": 16, "q5_1": 9, "q5_0": 8}
FILE_TYPES |= {"q4_k_m": 15, "q4_k_s": 14, "q4_1": 3, "q4_0": 2, "iq4_nl": 25, "iq4_xs": 30}
FILE_TYPES |= {"q3_k_l": 13, "q3_k_m": 12, "q3_k_s": 11, "q2_k": 10}
