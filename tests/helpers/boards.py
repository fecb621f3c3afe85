"""Stand-in file trees for boards. They follow public logs and driver documentation; none was dumped from hardware."""

from pathlib import Path

CPU = "sys/devices/system/cpu"
THERMAL = "sys/class/thermal"
MODEL = "sys/firmware/devicetree/base/model"
PI_THROTTLED = "sys/devices/platform/soc/soc:firmware/get_throttled"
NANO_POWER = "sys/bus/i2c/drivers/ina3221x/6-0040/iio:device0"
OVER_CURRENT = "sys/class/hwmon/hwmon5"
SERIAL = "10000000c0ffee42"

V8 = "fp asimd evtstrm aes pmull sha1 sha2 crc32"
V82 = f"{V8} atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp"

# Answers come from files, so that a test can change them. Every call is logged.
VCGENCMD = """#!/bin/sh
answers="${0%/*}/../../vcgencmd"
echo "$*" >> "$answers/calls"
cat "$answers/$*" 2>/dev/null || { echo 'error=1 error_msg="Command not registered"'; exit 255; }
"""
PMIC = """\
   3V3_SYS_A current(1)=0.12687090A
  VDD_CORE_A current(7)=1.91102000A
   3V3_SYS_V volt(9)=3.32952100V
  VDD_CORE_V volt(15)=0.87355220V
     EXT5V_V volt(24)=5.09066000V
      BATT_V volt(25)=0.00000000V"""


def folder_of(path, **files):
    return {f"{path}/{name}": content for name, content in files.items()}


def cpuinfo(parts, features, *, head="", tail="", pad="\t", maker="0x41"):
    """`parts` is the part id of each online core."""
    blocks = [
        f"processor{pad}: {cpu}\n{head}Features{pad}: {features}\nCPU implementer{pad}: {maker}\n"
        f"CPU architecture: 8\nCPU variant{pad}: 0x0\nCPU part{pad}: {part}\nCPU revision{pad}: 1\n\n"
        for cpu, part in parts.items()
    ]
    return {"proc/cpuinfo": "".join(blocks) + tail, f"{CPU}/online": ",".join(map(str, parts))}


def policy(cpus, low_mhz, high_mhz, governor="ondemand"):
    return folder_of(
        f"{CPU}/cpufreq/policy{cpus[0]}",
        related_cpus=" ".join(map(str, cpus)),
        scaling_governor=governor,
        **dict.fromkeys(["cpuinfo_min_freq", "scaling_min_freq"], low_mhz * 1000),
        **dict.fromkeys(["cpuinfo_max_freq", "scaling_max_freq", "scaling_cur_freq"], high_mhz * 1000),
    )


def numbered(prefix, name_file, value_file, values):
    files = {}
    for index, (name, value) in enumerate(values.items()):
        files |= folder_of(f"{prefix}{index}", **{name_file: name, value_file: value})
    return files


def zones(millidegrees):
    return numbered(f"{THERMAL}/thermal_zone", "type", "temp", millidegrees)


def coolers(states):
    return numbered(f"{THERMAL}/cooling_device", "type", "cur_state", states)


def devfreq(name, governor, low_mhz, high_mhz):
    low, high = low_mhz * 10**6, high_mhz * 10**6
    steps = f"{high} {low}"
    files = {"governor": governor, "cur_freq": low, "max_freq": high, "available_frequencies": steps}
    return folder_of(f"sys/class/devfreq/{name}", **files)


def ina3221(address, hwmon, rails):
    files = {"name": "ina3221", "in4_input": 5000, "in7_label": "sum of shunt voltages", "in7_input": 9000}
    for n, (label, millivolts, milliamps) in enumerate(rails, start=1):
        files |= {f"in{n}_label": label, f"in{n}_input": millivolts, f"curr{n}_input": milliamps}
    return folder_of(f"sys/bus/i2c/devices/{address}/hwmon/hwmon{hwmon}", **files)


def pi(model, part, features, low_mhz, high_mhz):
    tail = f"Hardware\t: BCM2835\nRevision\t: d03114\nSerial\t\t: {SERIAL}\nModel\t\t: {model}"
    return {
        MODEL: f"{model}\0",
        **cpuinfo(dict.fromkeys(range(4), part), features, head="BogoMIPS\t: 108.00\n", tail=tail),
        **policy(range(4), low_mhz, high_mhz),
        **zones({"cpu-thermal": 47400}),
        **folder_of("sys/class/hwmon/hwmon1", name="rpi_volt", in0_lcrit_alarm=0),
        "usr/bin/vcgencmd": VCGENCMD,
        "vcgencmd/get_throttled": "throttled=0x50000",
        "vcgencmd/measure_clock arm": f"frequency(48)={high_mhz}000000",
    }


def jetson(model, cpus, part, features, release, status, modes):
    conf = [f"< POWER_MODEL ID={number} NAME={name} >\nCPU_ONLINE CORE_0 1" for number, name in enumerate(modes)]
    return {
        MODEL: f"{model}\0",
        **cpuinfo(dict.fromkeys(cpus, part), features, head="model name\t: ARMv8 Processor rev 1 (v8l)\n"),
        "etc/nv_tegra_release": "# {} (release), REVISION: {}, GCID: 1, EABI: aarch64".format(*release),
        "var/lib/nvpmodel/status": status,
        "etc/nvpmodel.conf": "\n".join(["# < POWER_MODEL ID=0 NAME=EXAMPLE >", *conf]),
    }


def orin(model, cores, release, status, modes, gpu):
    names = ["CPU", "GPU", "CV0", "CV1", "CV2", "SOC0", "SOC1", "SOC2", "tj"]
    names = [f"{name}-therm" if release[0] == "R35" else f"{name.lower()}-thermal" for name in names]
    files = jetson(model, range(cores), "0xd42", f"{V82} uscat ilrcpc flagm", release, status, modes)
    for first in range(0, cores, 4):
        files |= policy(range(first, min(first + 4, cores)), 115, 1510, "schedutil")
    return {
        **files,
        **zones(dict(zip(names, [51250, -256000, None, None, None, 52000, 53000, 54000, 55000], strict=True))),
        **coolers({"cpufreq-cpu0": 0, "cpufreq-cpu4": 0, f"devfreq-{gpu}": 0, "pwm-fan": 2, "hot-surface-alert": 1}),
        **folder_of(OVER_CURRENT, name="soctherm_oc", oc1_event_cnt=0, oc2_event_cnt=5, oc3_event_cnt=379),
        **folder_of(OVER_CURRENT, oc1_throt_en=1, oc2_throt_en=0, oc3_throt_en=1),
        **devfreq(gpu, "performance", 306, 1020),
    }


ORIN_RAILS = [("VDD_IN", 5000, 1200), ("VDD_CPU_GPU_CV", 5000, 300), ("VDD_SOC", 5000, 280)]
ORIN_NANO = "NVIDIA Orin Nano Developer Kit"
RK3588_ZONES = {"soc": 45000, "bigcore0": 46000, "bigcore1": 48000, "littlecore": 44000, "gpu": 60000, "npu": 61000}

LINUX = {
    "etc/os-release": 'PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"\nNAME="Debian GNU/Linux"',
    "proc/meminfo": "MemTotal:        4000000 kB\nMemFree:         3000000 kB",
    "proc/stat": "cpu  1000 20 300 90000 500 4 6 10 70 0\ncpu0 250 5 75 22500 125 1 1 2 0 0",
    "proc/vmstat": "nr_free_pages 750000\npswpin 30\npswpout 12\nzswpin 7\nthp_swpout 9",
}
BOARDS = {
    "pi4": {
        **pi("Raspberry Pi 4 Model B Rev 1.4", "0xd08", "fp asimd evtstrm crc32 cpuid", 600, 1800),
        PI_THROTTLED: 50000,
    },
    "pi5": {
        **pi("Raspberry Pi 5 Model B Rev 1.0", "0xd0b", V82, 1500, 2400),
        **coolers({"pwm-fan": 3}),
        "vcgencmd/pmic_read_adc": PMIC,
    },
    "nano": {
        **jetson(
            "NVIDIA Jetson Nano Developer Kit",
            range(4),
            "0xd07",
            V8,
            ("R32", "7.1"),
            "pmode:0000 fmode:quiet",
            ["MAXN", "5W"],
        ),
        **policy(range(4), 102, 1479, "schedutil"),
        **zones(
            {
                "AO-therm": 41000,
                "CPU-therm": 33500,
                "GPU-therm": 32000,
                "PLL-therm": 31000,
                "PMIC-Die": 100000,
                "thermal-fan-est": 33000,
            }
        ),
        **coolers({"cpu-balanced": 0, "gpu-balanced": 0}),
        **devfreq("57000000.gpu", "nvhost_podgov", 76, 921),
        **folder_of(NANO_POWER, rail_name_0="POM_5V_IN", rail_name_1="POM_5V_GPU", rail_name_2="POM_5V_CPU"),
        **folder_of(
            NANO_POWER, in_power0_input=933, in_power1_input=0, in_power2_input=84, crit_current_limit_0="32760 ma"
        ),
    },
    "orin-jp5": {
        **orin(ORIN_NANO, 6, ("R35", "4.1"), "pmode:0000", ["15W", "7W"], "17000000.ga10b"),
        **ina3221("1-0040", 3, ORIN_RAILS),
    },
    "orin-jp6": {
        **orin(ORIN_NANO, 6, ("R36", "4.3"), "pmode:0002", ["15W", "25W", "MAXN_SUPER"], "17000000.gpu"),
        **ina3221("1-0040", 1, ORIN_RAILS),
    },
    "orin-agx": {
        **orin("NVIDIA Jetson AGX Orin Developer Kit", 12, ("R36", "3.0"), "pmode:0000", ["MAXN"], "17000000.gpu"),
        **ina3221("1-0040", 1, [("VDD_GPU_SOC", 20000, 257), ("VDD_CPU_CV", 20000, 163), ("VIN_SYS_5V0", 5000, 1100)]),
        **ina3221("1-0041", 2, [("NC", 20000, 8), ("VDDQ_VDD2_1V8AO", 5000, 140), ("NC", 0, 0)]),
    },
    "rk3588": {
        MODEL: "Radxa ROCK 5B\0",
        **cpuinfo(dict(enumerate(["0xd05"] * 4 + ["0xd0b"] * 4)), V82),
        **{f"{CPU}/cpu{cpu}/cpu_capacity": size for cpu, size in enumerate([397] * 4 + [1003] * 2 + [1024] * 2)},
        **policy([0, 1, 2, 3], 408, 1800),
        **policy([4, 5], 408, 2304),
        **policy([6, 7], 408, 2352),
        **zones({f"{name}-thermal": value for name, value in RK3588_ZONES.items()}),
        **coolers({"cpufreq-cpu0": 0, "cpufreq-cpu4": 0, "cpufreq-cpu6": 0, "devfreq-fb000000.gpu": 0}),
        **devfreq("fb000000.gpu", "simple_ondemand", 300, 1000),
        **devfreq("dmc", "dmc_ondemand", 528, 2112),
        **devfreq("fdab0000.npu", "rknpu_ondemand", 300, 1000),
    },
    "rk3399": {
        "proc/device-tree/model": "Radxa ROCK Pi 4C\0",
        **cpuinfo(dict(enumerate(["0xd03"] * 4 + ["0xd08"] * 2)), f"{V8} cpuid", pad="   "),
        **policy([0, 1, 2, 3], 408, 1416),
        **policy([4, 5], 408, 1800),
        **numbered("sys/class/hwmon/hwmon", "name", "temp1_input", {"gpu_thermal": 58000, "cpu_thermal": 52777}),
        **coolers({"thermal-cpufreq-0": 0, "thermal-cpufreq-1": 0, "thermal-devfreq-0": 0, "thermal-devfreq-1": 0}),
        **devfreq("ff9a0000.gpu", "simple_ondemand", 200, 800),
        **devfreq("dmc", "dmc_ondemand", 328, 856),
    },
}


def write(root, files):
    """A content of None makes a file that exists and cannot be read, even by root: a folder."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if content is None:
            path.mkdir()
        else:
            text = str(content)
            path.write_text(text if text.endswith("\0") else f"{text}\n")
            path.chmod(0o755 if text.startswith("#!") else 0o644)


def board_tree(name, folder) -> Path:
    """Write the board's files under `folder`, and return the root to give to `facts` or `Sensors`."""
    root = Path(folder) / name
    write(root, LINUX | BOARDS[name])
    return root
