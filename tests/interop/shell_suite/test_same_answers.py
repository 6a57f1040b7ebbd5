"""The two shells, given the same commands on the same files, print the same bytes and exit alike."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path

from rig.cache import ROOT
from rig.clusters import Cluster
from rig.shells import Answer, Hadoop, our_shell

SET_UP = """
-mkdir -p /d/sub/deep /d/empty /sticky . 'a dir'
-put LOCAL/small LOCAL/large /d
-put LOCAL/small '/d/sub/名 字+%20&'
-put LOCAL/small 'a dir/f'
-put CASES /cases
-touchz /d/zero /d/sub/deep/z
-touch -t 20200102:030405 /d/small
-touch -a -t 20210102:030405 /d/large
-setrep 2 /d/small
-chmod 1770 /sticky
-chown someone:their-group /d/large
-setfacl -m user:bob:rwx,group:ops:r--,mask::r-x,default:user:bob:rwx,default:mask::r-- /d/sub
-setfattr -n user.a -v 0x616263 /d/small
-setfattr -n user.empty /d/zero
"""

# None of these changes anything.
COMMANDS = """
-ls
-ls . .. 'a dir' ../..
-ls / /d /d/empty /d/sub /missing
-ls -R /d /user
-ls -C -R /d
-ls -h -S /d
-ls -t -r /d
-ls -u -t /d
-ls -r -q /d/sub
-ls -d /d/ /d//sub/../zero URL/d hdfs:///d URL
-ls '/d/{small,sub/*}' '/d/[a-l]*' '/d/?ero' '/no*'
-ls -C file://LOCAL 'file:LOCAL/s*'
-lsr /d/sub
-ls -x
-ls ''
-du /d
-du -s -h -v /d /d/large /missing
-dus /d
-count /d /d/small
-count -q -v -h /d
-count -u -v -x /d/sub
-stat /d/small
-stat '%n %F %b %o %r %u %g %a %A %x %X %y %Y %% %k %' /d/small /d/sub /sticky /
-find /d -name '*l*'
-find /d -iname 'S*' -a -print0
-find /d -type f
-cat /d/small /d /missing '/d/z*'
-head /d/large
-tail /d/large
-tail /d/small /d/large
-text /d/small '/cases/text-*/input*'
-checksum /d/small /d/large /d/zero /d
-checksum -v /d/large
-getfacl -R /d/sub
-getfacl /sticky
-getfacl
-getfattr -d /d/small
-getfattr -R -d -e base64 /d
-getfattr -n user.a -e hex /d/small
-getfattr -n user.a -e octal /d/small
-getfattr /d/small
-test -e /missing
-test -e '/missing*'
-test -d /d
-test -z /d/small
-test -r /d/small
-test -e -d /d
-test /d
-mkdir /d /d/small /no/parent
-mkdir
-rm /d /missing
-rm -f /missing '/missing*'
-rmdir /d /d/small
-rmdir --ignore-fail-on-non-empty /d
-put LOCAL/small /d
-put LOCAL/small /no/parent
-put LOCAL/small /new-dir/
-put LOCAL/small LOCAL/large /d/zero
-put LOCAL/small LOCAL/large /missing
-put LOCAL/missing /d
-get /d/small LOCAL
-get /d/small LOCAL/no/parent
-getmerge /d LOCAL
-cp /d /d/sub
-cp /d /
-cp /d/small '/d/*'
-mv /d/small /d/large
-mv /d /d/sub
-mv /d/small file://LOCAL/moved
-moveToLocal /d/small LOCAL
-appendToFile /d/small
-touchz /d/small /d /no/parent
-touch -c /missing
-touch -t yesterday /d/small
-truncate 99999999 /d/small
-truncate 0 /d
-concat /d/small /d/large
-concat /d/small /d/large /missing
-setrep 0 /d/small
-chmod 888 /d
-chown : /d
-setfacl -m user:bob /d
-setfacl -b -k /d
-setfacl /d
-setfattr -n user.a -x user.a /d
-usage cat mv
-frobnicate
mkdir /no-dash
"""


def gist(answer: Answer) -> Answer:
    """After a misuse Hadoop prints the usage of every command, and we print that of one."""
    return answer._replace(stderr=answer.stderr.split(b"Usage: ")[0])


def test_the_shells_agree(new_cluster: Callable[..., Cluster], hadoop: Hadoop, links: Path, tmp_path: Path) -> None:
    (tmp_path / "small").write_bytes(b"one line\n")
    (tmp_path / "large").write_bytes(bytes(range(256)) * 5000)
    cluster = new_cluster(datanodes=1)
    settings = {"dfs.blocksize": "1m"}

    def commands(lines: str) -> list[list[str]]:
        lines = lines.replace("URL", cluster.url).replace("LOCAL", str(tmp_path))
        lines = lines.replace("CASES", shlex.quote(str(ROOT / "tests/cases")))
        return [["dfs", *shlex.split(line)] for line in lines.strip().splitlines()]

    ours = our_shell(cluster, settings, links)
    for command in commands(SET_UP):
        assert ours(command).stderr == b"", command
    hadoops = hadoop.shell(cluster, settings)
    answers = [(command, gist(hadoops(command)), gist(ours(command))) for command in commands(COMMANDS)]
    differences = [f"{command}\nHadoop: {a!s:.1500}\nours:   {b!s:.1500}" for command, a, b in answers if a != b]
    assert not differences, "\n".join(differences)


def test_every_command_and_flag_of_hadoop_is_offered_or_refused_by_name(
    cluster: Cluster, hadoop: Hadoop, links: Path
) -> None:
    ours, hadoops = our_shell(cluster, {}, links), hadoop.shell(cluster)

    def syntax(usage: Answer) -> set[tuple[str, ...]]:
        lines = [re.findall(r"(?<![\w-])-[\w-]+", line) for line in re.findall(r"\t\[(.*)]", usage.stdout.decode())]
        return {(words[0], *more) for words in lines for more in ([], *([flag] for flag in words[1:]))}

    wanted = syntax(hadoops(["dfs", "-usage"]))
    assert len(wanted) > 100
    for words in wanted - syntax(ours(["dfs", "-usage"])):
        said = ours(["dfs", *words, "/missing", "/missing"]).stderr
        assert b"dfs does not support" in said or b"is not implemented yet" in said, words
