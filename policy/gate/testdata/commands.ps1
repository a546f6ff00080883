# Reads a JSON array of command lines, and prints what PowerShell's own parser finds in each.
using namespace System.Management.Automation.Language

$plain = [ScriptBlockAst], [NamedBlockAst], [PipelineAst], [PipelineChainAst], [CommandAst], [CommandParameterAst],
    [ConstantExpressionAst], [StringConstantExpressionAst], [ExpandableStringExpressionAst], [VariableExpressionAst], [ArrayLiteralAst],
    [FileRedirectionAst], [MergingRedirectionAst], [AssignmentStatementAst], [CommandExpressionAst]

$results = foreach ($line in Get-Content -Raw $args[0] | ConvertFrom-Json) {
    $errors = $null
    $nodes = [Parser]::ParseInput($line, [ref]$null, [ref]$errors).FindAll({ $true }, $true)
    $commands = [Collections.Generic.List[object]]::new()
    $other = [Collections.Generic.List[string]]::new()
    foreach ($node in $nodes) {
        if ($node.GetType() -notin $plain) { $other.Add($node.GetType().Name) }
        if ($node -isnot [CommandAst]) { continue }
        $commands.Add(@(foreach ($element in $node.CommandElements) {
            if ($element -is [StringConstantExpressionAst]) { $element.Value }
            elseif ($element -is [VariableExpressionAst]) { '$' }
            else { $element.Extent.Text }
        }))
    }
    @{ Invalid = $errors.Count -gt 0; Commands = $commands; Other = $other }
}
ConvertTo-Json -InputObject $results -Depth 5 -Compress -EscapeHandling EscapeNonAscii
