"""How often the check catches a seeded fault, and how often it calls a sound run wrong. Load does not change these.

Precisions on the command line limit the run.
"""

import sys
from collections import Counter

from common import HERE, report, scratch_folder

sys.path.insert(0, str(HERE.parent / "tests" / "helpers"))
from data_files import DATA
from mutations import models_of_every_kind, options_at, try_faults

FAULTS_OF_EACH_KIND = 3  # for each model and runtime


def main():
    with scratch_folder():
        for type in sys.argv[1:] or ("f32", "f16", "int8"):
            total = Counter()
            for name, (model, options) in models_of_every_kind(DATA).items():
                counts, missed = try_faults(model, type, FAULTS_OF_EACH_KIND, **options_at(type, options))
                total += counts
                print(f"  {name}, {type}: {dict(counts)}", *missed, sep="; missed ", flush=True)
            caught = f"{total['caught']} of {total['count']}"
            report(f"Faults called WRONG, {type}", caught, total["caught"] >= 0.98 * total["count"], ">= 98%")
            alarms = f"{total['false alarms']} of {total['clean']}"
            report(f"Sound runs called WRONG, {type}", alarms, not total["false alarms"], "0")


if __name__ == "__main__":
    main()
