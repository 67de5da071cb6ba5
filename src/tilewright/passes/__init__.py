"""The passes, by the names that `aie-opt` knows them by.

A pass is a function of an `aie.device` or of a module. Its keyword arguments are its options, its
docstring is its help, and it may return warnings.
"""

from __future__ import annotations

import importlib
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import field
from typing import Any

from xdsl.ir import Operation

from tilewright.diagnostics import DesignError, Diagnostic, InputError
from tilewright.frozen import frozen
from tilewright.ir import error
from tilewright.ir.builder import devices_in

PASSES = {
    "canonicalize": "simplify:canonicalize",
    "cse": "canonicalize:cse",
    "affine-loop-unroll": "affine:unroll_loops",
    "aie-canonicalize-device": "simplify:wrap_in_device",
    "aie-place-tiles": "placement.emit:place_tiles",
    "aie-objectFifo-stateful-transform": "objectfifo.emit:lower_objectfifos",
    "aie-objectFifo-unroll": "objectfifo.unroll:unroll_objectfifo_loops",
    "aie-objectfifo-liveness": "objectfifo.liveness:check_liveness",
    "aie-assign-lock-ids": "memory.ids:assign_lock_ids",
    "aie-assign-bd-ids": "memory.ids:assign_descriptor_ids",
    "aie-assign-buffer-addresses": "memory.buffers:assign_buffer_addresses",
    "aie-assign-core-link-files": "core_references:assign_link_files",
    "aie-localize-locks": "core_references:localize_locks",
    "aie-lower-cascade-flows": "flows:lower_cascade_flows",
    "aie-lower-multicast": "flows:lower_multicasts",
    "aie-lower-broadcast-packet": "flows:lower_broadcast_packets",
    "aie-assign-tile-controller-ids": "overlay:assign_controller_ids",
    "aie-generate-column-control-overlay": "overlay:generate_overlay",
    "aie-create-pathfinder-flows": "routing.emit:route_flows",
    "aie-find-flows": "routing.follow:find_flows",
    "aie-insert-trace-flows": "trace.flows:insert_trace_flows",
    "aie-trace-to-config": "trace.registers:lower_traces",
    "aie-trace-pack-reg-writes": "trace.registers:pack_writes",
    "aie-inline-trace-config": "trace.registers:inline_configs",
    "aie-lower-scratchpad-parameters": "sequence.parameters:lower_parameters",
    "aie-materialize-runtime-sequences": "sequence.devices:materialize_sequences",
    "aie-expand-load-pdi": "to_sequence:expand_load_pdi",
    "aie-materialize-bd-chains": "sequence.expand:materialize_chains",
    "aie-substitute-shim-dma-allocations": "sequence.expand:substitute_allocations",
    "aie-unroll-runtime-sequence-loops": "sequence.expand:unroll_loops",
    "aie-decompose-large-dma-bd": "sequence.split:split_large_transfers",
    "aie-lower-dynamic-bd-pool": "sequence.pool:draw_from_pool",
    "aie-assign-runtime-sequence-bd-ids": "sequence.task_ids:assign_task_ids",
    "aie-dma-tasks-to-npu": "sequence.transfers:lower_tasks",
    "aie-dma-to-npu": "sequence.npu:lower_to_npu",
    "aie-lower-set-lock": "sequence.resets:lower_set_locks",
    "aie-lower-core-reset": "sequence.resets:lower_core_resets",
    "aie-lower-dma-channel-reset": "sequence.resets:lower_channel_resets",
    "aie-verify-runtime-rearm": "sequence.resets:verify_rearm",
    "convert-aie-to-transaction": "to_sequence:convert_to_transaction",
    "convert-aie-to-control-packets": "to_sequence:convert_to_control_packets",
    "aie-txn-to-ctrl-packet": "sequence.control_packets:block_writes_to_packets",
    "aie-legalize-ctrl-packet": "sequence.control_packets:legalize_packets",
    "aie-ctrl-packet-infer-tiles": "sequence.control_packets:infer_tiles",
    "aie-ctrl-packet-to-dma": "sequence.control_packets:packets_to_dma",
    "aie-npu-to-cert": "cert.lower:lower_to_cert",
    "cert-legalize-pages": "cert.pages:legalize_pages",
    "aie-cert-verify": "cert.rules:verify_control_code",
}
_TRUTH = {"true": True, "1": True, "": True, "false": False, "0": False}


def pass_function(name: str) -> Callable[..., Any]:
    if name not in PASSES:
        raise InputError(f"there is no pass '{name}'", help="aie-opt --help lists them")
    module, _, function = PASSES[name].partition(":")
    found: Callable[..., Any] = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    return found


def option_defaults(name: str) -> dict[str, Any]:
    """A pass's options as the command line spells them, each with its default."""
    parameters = list(inspect.signature(pass_function(name)).parameters.values())[1:]
    return {parameter.name.replace("_", "-"): parameter.default for parameter in parameters}


@frozen
class Pass:
    name: str
    options: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def parse(name: str, text: str = "") -> Pass:
        """Reads options written as `key=value key=value`."""
        defaults, options = option_defaults(name), {}
        for key, _, value in (entry.partition("=") for entry in text.split()):
            if key not in defaults:
                known = ", ".join(defaults) or "none"
                raise InputError(f"{name} has no option '{key}'", help=f"its options: {known}")
            kind, value = type(defaults[key]), value.strip("\"'{}")
            try:
                options[key.replace("-", "_")] = (
                    _TRUTH[value.lower()] if kind is bool else kind(value)
                )
            except (KeyError, ValueError):
                wanted = "true or false" if kind is bool else "a number"
                raise InputError(f"'{key}' of {name} is '{value}', but must be {wanted}") from None
        return Pass(name, options)

    def run(self, root: Operation) -> list[Diagnostic]:
        """Runs on `root`, or on each device in it; returns the warnings."""
        function = pass_function(self.name)
        scopes: list[Any] = [root]
        if function.__code__.co_varnames[0] == "device":
            scopes = devices_in(root)
        warnings: list[Diagnostic] = []
        for scope in scopes:
            try:
                outcome = function(scope, **self.options)
            except DesignError as failure:
                if failure.diagnostic.location is None:
                    raise error(scope, failure.diagnostic.message) from None
                raise
            warnings += outcome if isinstance(outcome, list) else []
        return warnings


def parse_pipeline(text: str) -> Iterator[Pass]:
    """A pass knows whether it runs on modules or devices, so the nesting adds nothing."""
    if text.count("(") != text.count(")"):
        raise InputError(f"the brackets of the pipeline '{text}' do not match")
    for name, options, opens in re.findall(r"([\w.-]+)\s*(?:\{([^}]*)\})?\s*(\(?)", text):
        if not opens:
            yield Pass.parse(name, options)
