"""Synthetic /proc and /sys trees."""

from iotop_sat.collect.files import Roots


class Tree:
    def __init__(self, folder):
        self.folder = folder
        self.roots = Roots(str(folder / "proc"), str(folder / "sys"))
        self.env = {"IOSAT_PROC": self.roots.proc, "IOSAT_SYS": self.roots.sys}
        self._mounts = 0

    def write(self, path, content, mode="w"):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open(mode) as opened:
            opened.write(f"{content}\n")

    def device(self, name, number, parent=None, slaves=(), below=".", **attributes):
        """Add a block device. Each attribute is a sysfs file: `dm__name="x"` writes dm/name.

        `below` is the path of the buses and controllers that lead to it.
        """
        spelled = name.replace("/", "!")
        home = f"sys/devices/{parent.replace('/', '!')}/{spelled}" if parent else f"sys/devices/{below}/{spelled}"
        for attribute, value in {"size": 2048, **({"partition": name[-1]} if parent else {}), **attributes}.items():
            self.write(f"{home}/{attribute.replace('__', '/')}", value)
        for slave in slaves:
            self.write(f"{home}/slaves/{slave}", "")
        (self.folder / "sys/class/block").mkdir(parents=True, exist_ok=True)
        (self.folder / "sys/class/block" / spelled).symlink_to(self.folder / home)
        self.write("proc/diskstats", f"{number.replace(':', ' ')} {name}" + " 0" * 17, "a")

    def mount(self, number, point, filesystem="ext4", source="/dev/root", subtree="/", options="rw"):
        self._mounts += 1
        line = f"{self._mounts} 1 {number} {subtree} {point} rw shared:1 - {filesystem} {source} {options}"
        self.write("proc/self/mountinfo", line, "a")
