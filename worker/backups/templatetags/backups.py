from django import template

from worker.backups import recovery
from worker.backups.models import Backup

register = template.Library()
register.simple_tag(recovery.awaits_sheet, name="backups_await_sheet")


@register.simple_tag
def backup_is_overdue() -> bool:
    return Backup.is_overdue()


@register.simple_tag
def backup_is_overdue_elsewhere() -> bool:
    return Backup.is_overdue_elsewhere()
