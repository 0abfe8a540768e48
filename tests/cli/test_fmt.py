import resource
import subprocess
import sys

from click.testing import CliRunner

from bmod.cli import cli

MESSY, TIDY = b"model{a=1;}", b"model {\n  a = 1;\n}\n"


def fmt(*arguments, **options):
    return CliRunner().invoke(cli, ["fmt", *arguments], catch_exceptions=False, **options)


def test_check_names_the_files_that_would_change_and_writes_nothing(folder):
    (folder / "a.stan").write_bytes(MESSY)
    (folder / "b.stan").write_bytes(TIDY)
    result = fmt("--check", "a.stan", "b.stan")
    assert (result.exit_code, result.stderr) == (1, "Would format a.stan\n")
    assert (folder / "a.stan").read_bytes() == MESSY
    assert fmt("--check", "b.stan").exit_code == 0


def test_a_folder_is_searched_and_a_broken_file_stops_no_other(folder):
    files = {"a.bmod": b"model { +", "deep/b.stan": MESSY, ".hidden/c.stan": MESSY, "d.txt": MESSY}
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    result = fmt(".", "absent.stan")
    assert result.exit_code == 1
    assert "a.bmod:1" in result.stderr
    assert "cannot read 'absent.stan'" in result.stderr
    assert {name: (folder / name).read_bytes() for name in files} == files | {"deep/b.stan": TIDY}


def test_standard_input_goes_to_standard_output():
    assert fmt("-", input=MESSY).stdout_bytes == TIDY
    assert [fmt("--check", "-", input=text).exit_code for text in (MESSY, TIDY)] == [1, 0]


def test_a_file_keeps_its_links_permissions_line_ends_and_byte_order_mark(folder):
    (real := folder / "real.stan").write_bytes("\ufeff// é\r\n".encode() + MESSY)
    real.chmod(0o640)
    (folder / "link.stan").symlink_to(real)
    assert fmt("link.stan").exit_code == 0
    assert real.read_bytes() == "\ufeff// é\r\n".encode() + TIDY.replace(b"\n", b"\r\n")
    assert real.stat().st_mode & 0o777 == 0o640


def test_a_write_that_fails_leaves_the_file_whole(folder):
    (folder / "a.stan").write_bytes(MESSY)
    result = subprocess.run(
        [sys.executable, "-B", "-m", "bmod", "fmt", "a.stan"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5, 5)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "cannot write 'a.stan', which is as it was" in result.stderr
    assert [(path.name, path.read_bytes()) for path in folder.iterdir()] == [("a.stan", MESSY)]
