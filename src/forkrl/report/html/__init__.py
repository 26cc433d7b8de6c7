"""Reports as single HTML files that open offline."""

from forkrl.report.html.audit import AuditExample, write_audit_page
from forkrl.report.html.grades import grades_summary, write_grades_page
from forkrl.report.html.study import write_study_report

__all__ = ["AuditExample", "grades_summary", "write_audit_page", "write_grades_page", "write_study_report"]
