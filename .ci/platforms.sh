# The lanes of .ci/run that imitate other platforms. They need Debian on x86-64, root for
# apt-get, and micromamba.
# shellcheck shell=bash disable=SC2154

platform_tests=(tests/kernels/test_{kernels,row_loss,views}.py tests/io/test_fixtures.py
    tests/reports/test_prediction.py)

debian() {
    flock "$scratch/apt" sh -c 'apt-get update -qq &&
        apt-get install -y -qq --no-install-recommends "$@" >/dev/null' - "$@"
}

# Python 3.12 in $scratch/$1/python, and what the tests need in $scratch/$1/packages.
# The arguments are the lane, conda's name for the platform, and more for pip.
foreign_python() {
    conda_create "$1/python" --platform "$2" python=3.12
    install "$1/tools" setuptools Cython numpy
    install "$1/tools" --target "$scratch/$1/packages" --python-version 3.12 \
        --only-binary :all: "${@:3}" numpy scipy scikit-learn narwhals tqdm pandas pytest \
        hypothesis
}

# Build a copy of the source into $scratch/$1/$2, with the environment's compiler.
build_into() {
    [ -d "$scratch/$1/source" ] || copy_source "$1/source"
    (cd "$scratch/$1/source" && PUFAST_QUICK_BUILD=1 quietly "$scratch/$1/tools/bin/python" \
        setup.py build --build-lib "$scratch/$1/$2" --build-temp "$scratch/$1/$2.o" "${@:3}")
}

lane_arm() {
    step "Linux on Arm, cross-compiled and emulated"
    local here=$scratch/arm
    debian gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    foreign_python arm linux-aarch64 --platform=manylinux{_2_28,2014}_aarch64
    CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
        CFLAGS="-DNDEBUG -I$here/python/include/python3.12 -I$here/packages/numpy/_core/include" \
        _PYTHON_HOST_PLATFORM=linux-aarch64 \
        SETUPTOOLS_EXT_SUFFIX=.cpython-312-aarch64-linux-gnu.so build_into arm built
    local arm=(qemu-aarch64 -L /usr/aarch64-linux-gnu -E "PYTHONPATH=$here/packages:$here/built"
        "$here/python/bin/python3.12")
    cd "$scratch/outside" || return
    "${arm[@]}" "$root/.ci/installed.py" threads vectors
    "${arm[@]}" -m pytest -q -p no:cacheprovider "${platform_tests[@]}"
}

lane_windows() {
    step "Windows, cross-compiled by MinGW and run in Wine"
    local here=$scratch/windows gcc=x86_64-w64-mingw32-gcc
    debian gcc-mingw-w64-x86-64-win32 wine wine64
    foreign_python windows win-64 --platform win_amd64 colorama tzdata
    CC=$gcc LDSHARED="$gcc -shared" \
        CFLAGS="-DNDEBUG -I$here/python/include -I$here/packages/numpy/_core/include" \
        _PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.cp312-win_amd64.pyd \
        build_into windows built build_ext -L "$here/python" -l python312
    for library in libgomp-1 libgcc_s_seh-1 libwinpthread-1; do
        cp "$($gcc -print-file-name=$library.dll)" "$here/built/pufast/_kernels"
    done
    export WINEPREFIX=$here/wine WINEDEBUG=-all
    quietly wine wineboot -i
    quietly wine winecfg -v win10
    rm "$here/python/DLLs/_wmi.pyd" # with the override, for two functions that Wine 8 lacks
    export WINEDLLOVERRIDES=ucrtbase=n,b WINEPATH=Z:$here/python/Library/bin
    export PYTHONPATH="Z:$here/packages;Z:$here/built"
    cd "$scratch/outside" || return
    wine "$here/python/python.exe" "$root/.ci/installed.py" threads vectors 2>&1 | cat
    wine "$here/python/python.exe" -m pytest -q -p no:cacheprovider \
        "${platform_tests[@]}" 2>&1 | cat
    wineserver --wait
}

# Run the environment of the lane clang, with the build of this name.
with_build() {
    (cd "$scratch/outside" && PYTHONPATH=$scratch/clang/$1 "$scratch/clang/tools/bin/python" "${@:2}")
}

lane_clang() {
    local here=$scratch/clang
    debian clang libomp-dev
    install clang/tools setuptools Cython scikit-learn narwhals tqdm pandas pytest hypothesis

    step "clang as Apple's, with libomp where Homebrew puts it"
    local libomp=$here/brew/opt/libomp
    mkdir -p "$libomp"/{include,lib}
    cp "$(clang -print-file-name=include/omp.h)" "$libomp/include"
    cp "$(clang -print-file-name=libomp.so.5)" "$libomp/lib/libomp.so"
    export CC="$root/.ci/imitate.py apple" LDSHARED="$root/.ci/imitate.py apple -shared"
    HOMEBREW_PREFIX=$here/brew _PYTHON_HOST_PLATFORM=macosx-11.0-universal2 \
        build_into clang unnamed
    with_build unnamed "$root/.ci/installed.py" threads vectors
    with_build unnamed -m pytest -q -p no:cacheprovider "${platform_tests[@]}"

    step "The same, with libomp named in the flags, and with none"
    CPPFLAGS=-I$libomp/include LDFLAGS=-L$libomp/lib build_into clang named
    with_build named "$root/.ci/installed.py" threads vectors
    build_into clang serial
    with_build serial "$root/.ci/installed.py" vectors
    with_build serial -c "import pufast" 2>&1 | grep "brew install libomp"

    step "clang as MSVC: no GNU extensions, and the AVX kernels as C++"
    export CC="$root/.ci/imitate.py msvc" LDSHARED="clang -shared"
    CXX=$CC LDCXXSHARED=$LDSHARED build_into clang msvc
    with_build msvc "$root/.ci/installed.py" threads vectors
    with_build msvc -m pytest -q -p no:cacheprovider "${platform_tests[@]}"
}
