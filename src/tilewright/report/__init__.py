"""What runs leave behind: findings and timelines, as Python objects, text, JSON and HTML."""

from tilewright.report.journal import collect_findings

__all__ = ["collect_findings"]
