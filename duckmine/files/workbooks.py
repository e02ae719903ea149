"""A sheet of a workbook as CSV, so that its header and its cells are read like those of any other file."""

import csv
from datetime import datetime, time

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from duckmine.errors import Error, listing, remedy
from duckmine.files.file import File


def write_csv(file: File, path: str) -> None:
    try:
        with CalamineWorkbook.from_path(file.path) as workbook:
            sheet = _sheet(file, workbook)
            top = sheet.start[0] if sheet.start else 0
            with open(path, "w", encoding="utf-8", newline="") as text:
                text.write("\n" * top)  # Rows keep their numbers.
                rows = (map(_spelled, row) for row in sheet.to_python(skip_empty_area=True))
                csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(rows)
    except CalamineError as error:
        raise Error(f"{file.path} cannot be read as a workbook ({error}); save it again, as xlsx or CSV.") from error


def _sheet(file: File, workbook: CalamineWorkbook) -> CalamineSheet:
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if file.sheet is not None:
        for each in sheets:
            if each.name.lower() == file.sheet.lower():
                return workbook.get_sheet_by_name(each.name, load_merged_cells=False)
        hint = remedy(file.sheet, [each.name for each in sheets])
        raise Error(f"{file.option('sheet')} is {file.sheet!r}, but {file.path} has no such sheet; {hint}")
    visible = (
        workbook.get_sheet_by_name(each.name, load_merged_cells=False)
        for each in sheets
        if each.visible == SheetVisibleEnum.Visible
    )
    filled = [sheet for sheet in visible if sheet.start is not None]
    if not filled:
        raise Error(f"{file.path} is empty; name a file with data.")
    if len(filled) > 1:
        names = listing(repr(sheet.name) for sheet in filled)
        raise Error(f"{file.path} has the sheets {names}; choose one: {file.setting('sheet', filled[0].name)}.")
    return filled[0]


def _spelled(cell: object) -> object:
    # A workbook holds every number as a double, the code 85123 too. From 1e15 on, it has lost digits.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    return cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell
