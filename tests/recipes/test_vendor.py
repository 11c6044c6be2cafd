"""The vendors' recipes, from YAML to an audited bundle, with stand-ins for the SDKs."""

import os
import shutil
import subprocess

import pytest

from buildctl.audit import chips
from buildctl.recipe import decoding
from tests import support
from tests.standins import builds, ndk, upstream, vendors

HOST = os.uname().machine


@pytest.fixture(autouse=True)
def no_sdks(monkeypatch):
    builds.forget_sdks(monkeypatch)


@pytest.fixture(scope="module")
def with_ndk(tmp_path_factory):
    return "--sdk", f"ndk={ndk.make(tmp_path_factory.mktemp('ndk'))}"


def stored(store):
    """Give the kinds of entries in a store, but for the digests of local files."""
    return {path.name for path in store.iterdir() if not path.is_symlink()} - {"scans"}


class TestWhatIsMissing:
    def test_every_sdk_is_named_at_once_before_anything_is_fetched(
        self, cli, project, store, tmp_path
    ):
        nowhere = {name: str(tmp_path / "nowhere") for name in ("ANDROID_NDK_HOME", "QNN_SDK_ROOT")}
        error = cli(
            "build", "executorch-qnn", "tvm-clml", "-o", "soc=SM8650", status=3, env=nowhere
        ).stderr
        for text in (
            "ANDROID_NDK_HOME",
            "QNN_SDK_ROOT",
            "ADRENO_OPENCL",
            "developer.android.com",
            "qualcomm.com",
        ):
            assert text in error
        assert error.startswith("error: missing SDKs")
        assert not stored(store)
        assert not list(project.iterdir())

    @pytest.mark.parametrize(
        ("recipe", "choice"), [("executorch-qnn", "SM8650"), ("ascendc-kernels", "Ascend910B1")]
    )
    def test_the_soc_is_never_guessed_and_goes_before_the_sdks(self, cli, store, recipe, choice):
        error = cli("build", recipe, status=2, env={"SOC_VERSION": "Ascend910B1"}).stderr
        assert error.startswith("error: missing option: soc")
        assert choice in error
        assert not stored(store)

    def test_a_cann_that_is_too_old_is_refused(self, cli, tmp_path):
        cann = vendors.cann(tmp_path / "cann", "8.1.RC1")
        error = cli("build", *ascendc(cann), status=3).stderr
        assert "is version 8.1.RC1" in error
        assert "wants >=8.2.RC1" in error

    def test_cann_does_not_cross_compile(self, cli):
        other = {"x86_64": "aarch64", "aarch64": "x86_64"}[HOST]
        error = cli(
            "build", "ascendc-kernels", "--arch", other, "-o", "soc=Ascend910B1", status=2
        ).stderr
        assert "CANN cannot cross-compile" in error


class TestQnn:
    @pytest.fixture
    def arguments(self, project, tmp_path, monkeypatch, with_ndk):
        builds.with_small_torch("executorch-qnn", project)
        monkeypatch.setenv("QNN_SDK_ROOT", str(vendors.qnn(tmp_path / "qnn")))
        return (
            "executorch-qnn",
            *with_ndk,
            "--source",
            f"executorch={upstream.executorch(tmp_path / 'checkout')}",
        )

    def test_the_bundle_has_the_socs_libraries_and_follows_the_sdks_content(
        self, cli, arguments, tmp_path
    ):
        bundle = cli.build(*arguments, "-o", "soc=SM8650")
        vendor = [f"lib/libQnn{name}.so" for name in ("Htp", "HtpPrepare", "HtpV75Stub", "System")]
        vendor.insert(0, "lib/hexagon/libQnnHtpV75Skel.so")
        assert builds.names(bundle, "lib") == [
            *vendor,
            "lib/libc++_shared.so",
            "lib/libqnn_executorch_backend.so",
        ]
        assert builds.manifest(bundle)["restricted"] == vendor
        assert builds.manifest(bundle)["build"]["recipe"]["device"]["soc"] == "SM8650"
        assert "SM8650" in bundle["path"].name
        assert builds.api_level(builds.unpack(bundle) / "bin/qnn_executor_runner") == 30
        assert os.access(builds.unpack(bundle) / "bin/qnn-run", os.X_OK)

        moved = (tmp_path / "qnn").rename(tmp_path / "moved")
        again = (*arguments, "-o", "soc=SM8650", "--sdk", f"qnn={moved}")
        assert cli.build(*again) == bundle | {"cached": True}
        builds.edit(moved / "include/QNN/QnnInterface.h", '""', '" edited"')
        backend = builds.unpack(cli.build(*again)) / "lib/libqnn_executorch_backend.so"
        assert b"QnnBackend edited" in backend.read_bytes()

    @pytest.mark.slow
    def test_a_skel_of_another_release_is_refused(self, cli, arguments, tmp_path):
        skel = "lib/hexagon-v73/unsigned/libQnnHtpV73Skel.so"
        shutil.copy(vendors.qnn(tmp_path / "older", "2.40.0") / skel, tmp_path / "qnn" / skel)
        assert "2.40.0" in cli("build", *arguments, "-o", "soc=SM8550", status=1).stderr

    def test_an_sdk_without_the_socs_hexagon_version_is_refused(self, cli, arguments):
        assert "libQnnHtpV81" in cli("build", *arguments, "-o", "soc=SM8850", status=3).stderr

    def test_every_soc_gets_the_hexagon_version_that_the_audit_expects(self):
        recipe = decoding.read_versioned(support.ROOT / "recipes/executorch-qnn/recipe.yaml")
        chosen = {}
        for block in recipe["when"]:
            socs = block["match"]["options.soc"]
            if isinstance(socs, str):
                socs = [socs]
            chosen |= dict.fromkeys(socs, f"V{block['variables']['hexagon']}")
        hexagon = chips.load("hexagon")
        assert chosen == {soc: hexagon.family(soc) for soc in recipe["options"]["soc"]["values"]}
        assert (chosen["QCS6490"], chosen["QCS8550"]) == ("V68", "V73")

    def test_the_launcher_sets_both_library_paths(self, tmp_path):
        runner = '#!/bin/sh\nprintf "%s\\n" "$LD_LIBRARY_PATH" "$ADSP_LIBRARY_PATH" "$@"\n'
        bundle = support.write(tmp_path / "a bundle", {"bin/qnn_executor_runner": runner})
        shutil.copy(support.ROOT / "recipes/executorch-qnn/launcher/qnn-run", bundle / "bin")
        environment = {"PATH": os.environ["PATH"], "ADSP_LIBRARY_PATH": "/vendor/dsp"}
        printed = subprocess.check_output(
            ["sh", "bin/qnn-run", "a b"], cwd=bundle, env=environment, text=True
        )
        assert printed.splitlines() == [f"{bundle}/lib", f"{bundle}/lib/hexagon;/vendor/dsp", "a b"]


class TestClml:
    def arguments(self, with_ndk, sdk, recipe="tvm-clml"):
        return recipe, *with_ndk, "--sdk", f"clml={sdk}", "--source", f"tvm={upstream.TVM}"

    def test_the_bundle_lacks_libopencl_and_follows_the_sdks_content(self, cli, tmp_path, with_ndk):
        bundle = cli.build(*self.arguments(with_ndk, vendors.clml(tmp_path / "clml")))
        parts = ("c++_shared", "tvm_ffi", "tvm_runtime", "tvm_runtime_extra", "tvm_runtime_opencl")
        assert builds.names(bundle, "lib") == [f"lib/lib{part}.so" for part in parts]
        assert builds.api_level(builds.unpack(bundle) / "bin/tvm_rpc") == 28

        moved = (tmp_path / "clml").rename(tmp_path / "moved")
        assert cli.build(*self.arguments(with_ndk, moved)) == bundle | {"cached": True}
        builds.edit(moved / "CL/cl_qcom_ml_ops.h", "MINOR_VERSION 1", "MINOR_VERSION 2")
        extra = "lib/libtvm_runtime_extra.so"
        edited = cli.build(*self.arguments(with_ndk, moved))
        assert builds.manifest(edited)["files"][extra] != builds.manifest(bundle)["files"][extra]

    @pytest.mark.parametrize(
        ("old", "new", "complaint"),
        [
            (
                "bundle:\n",
                "bundle:\n  lib/libgpu.so: $(sdks.clml)/lib64/libOpenCL.so\n",
                "libgpu.so",
            ),
            (
                "USE_CLML_GRAPH_EXECUTOR: $(sdks.clml)",
                "USE_CLML_GRAPH_EXECUTOR: OFF",
                "clQueryMLInterface",
            ),
        ],
        ids=["libOpenCL.so under another name", "no executor"],
    )
    def test_a_changed_recipe_is_caught(
        self, cli, project, tmp_path, with_ndk, old, new, complaint
    ):
        recipe = builds.copy_recipe("tvm-clml", project)
        builds.edit(recipe, old, new)
        builds.edit(recipe, "EXTERN_CLML_COMPUTE_LIB: $(sdks.clml)/lib64/libOpenCL.so", "")
        error = cli(
            "build", *self.arguments(with_ndk, vendors.clml(tmp_path / "clml")), status=1
        ).stderr
        assert complaint in error


def ascendc(cann, soc="Ascend910B1"):
    return "ascendc-kernels", "--arch", HOST, "--sdk", f"cann={cann}", "-o", f"soc={soc}"


class TestAscendC:
    def test_the_real_sdist_gives_the_multi_step_kernel_for_one_soc(self, cli, tmp_path):
        cann = vendors.cann(tmp_path / "cann")
        bundle = cli.build(*ascendc(cann))
        assert builds.names(bundle, "lib") == ["lib/libvllm_ascend_kernels.so"]
        assert "Ascend910B1" in bundle["path"].name
        assert (
            "ascend910b1" in cli("audit", bundle["path"], "--soc", "Ascend310P3", status=1).stdout
        )
        device = {"LD_LIBRARY_PATH": str(cann / "lib64")}
        assert "loads" in cli("test", bundle["path"], "--on", "local", env=device).stdout

        moved = (tmp_path / "cann").rename(tmp_path / "moved")
        assert cli.build(*ascendc(moved / "latest")) == bundle | {"cached": True}
        builds.edit(
            moved / "8.2.RC1/compiler/tikcpp/tikcfw/kernel_operator.h", "#define __global__", ""
        )
        assert not cli.build(*ascendc(moved / "latest"))["cached"]

    @pytest.mark.parametrize("mode", [pytest.param("sim", marks=pytest.mark.slow), "cpu"])
    def test_a_folder_of_your_own_kernels(self, cli, tmp_path, mode):
        kernels = support.write(tmp_path / "kernels", {"add.cpp": vendors.OWN_KERNEL})
        own = ("--source", f"kernels={kernels}", "-o", "kernel=add_custom", "-o", f"mode={mode}")
        bundle = cli.build(*ascendc(vendors.cann(tmp_path / "cann")), *own)
        assert builds.names(bundle, "lib") == ["lib/libascendc_kernels.so"]

    def test_only_canns_compiler_gets_the_newest_cxx_headers_of_openeuler(self, cli, tmp_path):
        headers = {
            "stdio.h": "",
            f"c++/9/{HOST}-openEuler-linux/bits/c++config.h": "",
            f"c++/12/{HOST}-openEuler-linux/bits/c++config.h": "",
            "c++/12/cstdint": "#error The platform's compiler must use its own headers.\n",
        }
        sdk = f"--sdk=system-headers={support.write(tmp_path / 'include', headers)}"
        bundle = cli.build(*ascendc(vendors.cann(tmp_path / "cann")), sdk)
        assert builds.names(bundle, "lib") == ["lib/libvllm_ascend_kernels.so"]

    @pytest.mark.slow
    def test_vllms_kernels_cannot_be_built_for_the_cpu(self, cli, tmp_path):
        error = cli(
            "build", *ascendc(vendors.cann(tmp_path / "cann")), "-o", "mode=cpu", status=1
        ).stderr
        assert "mode=sim" in error
