from armbench.results.quantities import Quantity
from armbench.worker.messages import Loop
from armbench.workloads.workload import Workload


class Rate(Workload):
    name = "rate"
    loop = Loop("toy_workload.loop")
    quantities = {"rate": Quantity("rate", unit="/s", better="higher", per_process=True)}  # noqa: RUF012
    main = "rate"
